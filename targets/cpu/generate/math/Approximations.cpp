#include "targets/cpu/generate/math/Approximations.h"

#include "compiler/generate/LaneOps.h"

using namespace mlir;

namespace castnn::vector_math {

Val bitsOf(Val x) { return bitcast(x, x.builder().ir().getIntegerType(bitsOfLane(x.type()))); }

Val signBitOf(Val x) { return bitsOf(x) & llvm::minIntN(bitsOfLane(x.type())); }

Val flipSign(Val x, Val signBit) { return bitcast(bitsOf(x) ^ signBit, x.elementType()); }

Val highPart(Val x, int bits) {
  return bitcast(bitsOf(x) & -(int64_t{1} << (mantissaBits(x) + 1 - bits)), x.elementType());
}

Val powerOfTwo(Val shifted) {
  return bitcast(bitsOf(shifted) << mantissaBits(shifted), shifted.elementType());
}

Val clamp(Val x, double low, double high) { return min(max(x, low), high); }

Val polynomial(Val x, ArrayRef<double> coefficients) {
  Val sum = x.like(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = fma(sum, x, x.like(coefficient));
  return sum;
}

Val polynomial(Val x, ArrayRef<double> ofFloat, ArrayRef<double> ofDouble) {
  return polynomial(x, isDouble(x) ? ofDouble : ofFloat);
}

Val oddPolynomial(Val x, ArrayRef<double> ofFloat, ArrayRef<double> ofDouble) {
  Val square = x * x;
  Val cube = x * square;
  return fma(cube, polynomial(square, ofFloat, ofDouble), x);
}

Val exceptWhere(Val isRare, Val usual, function_ref<Val()> rare) {
  return usual.builder().branch(
      anyLane(isRare), [&] { return Vals{select(isRare, rare(), usual)}; },
      [&] { return Vals{usual}; })[0];
}

} // namespace castnn::vector_math

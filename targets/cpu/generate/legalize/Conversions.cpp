// Conversions of vectors. The targets convert between int32 and each other type, and between
// float32 and each other float.
#include "targets/cpu/generate/legalize/LegalizeVectors.h"

#include "compiler/generate/LaneOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::arith;

namespace castnn {

Val convertBy(StringRef name, Val operand, Type element) {
  Builder &b = operand.builder();
  if (operand.elementType() == element)
    return operand.asUnsigned(false);
  if (element.isIndex() || operand.elementType().isIndex())
    name = "index_cast";
  Type type = VectorType::get(operand.lanes(), element);
  return b.wrap(
      b.ir()
          .create(b.location(), b.ir().getStringAttr("arith." + name), operand.get(), type)
          ->getResult(0));
}

static Val extended(Val x, bool isUnsigned) {
  return convertBy(isUnsigned ? "extui" : "extsi", x, x.builder().ir().getI32Type());
}

static Val betweenIntegers(Val x, Type to, bool isUnsigned) {
  Type int32 = x.builder().ir().getI32Type();
  unsigned fromBits = bitsOfLane(x.type());
  unsigned toBits = bitsOfLane(to);
  if (fromBits == toBits)
    return {};
  if (fromBits != 32 && toBits != 32) {
    Val middle = fromBits == 64 ? convertBy("trunci", x, int32) : extended(x, isUnsigned);
    return convertBy(toBits == 64 ? "extsi" : "trunci", middle, to);
  }
  if (toBits == 1)
    return (x & 1) != 0;
  if (toBits < fromBits || !isUnsigned || fromBits == 8)
    return {};
  return convertBy("extsi", x, to) & ((int64_t{1} << fromBits) - 1);
}

static Val toFloat(Operation *op, Val x, Type to, bool isUnsigned) {
  Builder &b = x.builder();
  Type int32 = b.ir().getI32Type();
  Type float64 = b.ir().getF64Type();
  unsigned fromBits = bitsOfLane(x.type());
  if (fromBits == 64) {
    Val low = convertBy("trunci", x, int32);
    Val isLarge =
        isUnsigned ? (x & ~int64_t{INT32_MAX}) != 0 : convertBy("extsi", low, x.elementType()) != x;
    return unlessRare(isLarge, op, [&] { return convertBy("sitofp", low, to); });
  }
  if (fromBits == 32 && isUnsigned)
    return convertBy("truncf", convertBy("sitofp", x ^ INT32_MIN, float64) + 0x1p31, to);
  if (fromBits == 32 || (fromBits == 8 && to != float64))
    return {};
  return convertBy("sitofp", extended(x, isUnsigned), to);
}

static Val toInteger(Operation *op, Val x, Type to, bool isUnsigned) {
  Builder &b = x.builder();
  Type int32 = b.ir().getI32Type();
  if (bitsOfLane(x.type()) < 32)
    return convertBy(op->getName().stripDialect(), convertBy("extf", x, b.f32()), to);
  if (bitsOfLane(to) < 32)
    return convertBy("trunci", convertBy("fptosi", x, int32), to);
  if (bitsOfLane(to) == 64)
    return unlessRare(abs(x) >= 0x1p31, op,
                      [&] { return convertBy("extsi", convertBy("fptosi", x, int32), to); });
  if (!isUnsigned)
    return {};
  Val whole = floor(abs(convertBy("extf", x, b.ir().getF64Type())));
  return convertBy("fptosi", whole - 0x1p31, int32) ^ INT32_MIN;
}

Val legalConversion(Builder &b, Operation *op) {
  Val x = b.wrap(op->getOperand(0));
  Type to = getElementTypeOrSelf(op->getResult(0));
  bool isUnsigned = isa<ExtUIOp, IndexCastUIOp, UIToFPOp, FPToUIOp>(op);
  if (isa<BitcastOp>(op))
    return {};
  if (isa<SIToFPOp, UIToFPOp>(op))
    return toFloat(op, x, to, isUnsigned);
  if (isa<FPToSIOp, FPToUIOp>(op))
    return toInteger(op, x, to, isUnsigned);
  if (!x.isFloat())
    return betweenIntegers(x, to, isUnsigned);
  if (x.elementType().isF32() || to.isF32())
    return {};
  StringRef name = op->getName().stripDialect();
  return convertBy(name, convertBy(name, x, b.f32()), to);
}

} // namespace castnn

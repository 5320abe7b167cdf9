// Matches the scalar ops that the importer builds for dequantising and quantising.
#include "compiler/rewrite/Dequantization.h"

#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

bool QuantizationParameter::variesAlong(size_t dim) const {
  return tensor && rootOffset(tensor, indices).dependsOn(dim);
}

bool QuantizationParameter::variesBesideFirst() const {
  return tensor && !rootOffset(tensor, indices).dependsOnlyOnFirst(1);
}

Val QuantizationParameter::read(ElementBuilder &b, ArrayRef<Index> at, Type type) const {
  if (isConstant())
    return b.floating(constant, type);
  return convert(b.read(tensor, substitute(indices, at)).asUnsigned(isUnsigned), type);
}

/// An unpadded read of `f32`, or of an `i8` that is then widened, in a map that is seen at `at`.
static std::optional<QuantizationParameter> readBehind(Value scalar, ArrayRef<Index> at,
                                                       bool is8Bit) {
  Operation *widening = scalar.getDefiningOp();
  if (is8Bit &&
      !isa_and_nonnull<arith::UIToFPOp, arith::SIToFPOp, arith::ExtUIOp, arith::ExtSIOp>(widening))
    return std::nullopt;
  auto read = (is8Bit ? widening->getOperand(0) : scalar).getDefiningOp<ReadOp>();
  if (!read || read.getPadding() || (is8Bit && !read.getType().isInteger(8)))
    return std::nullopt;
  return QuantizationParameter{.tensor = read.getTensor(),
                               .indices = applyMap(read.getMap(), at),
                               .isUnsigned = isa<arith::UIToFPOp, arith::ExtUIOp>(widening)};
}

/// Takes the right operand of an `Ops` off `scalar`. Without such an op, that is `absent`.
template <typename... Ops>
static std::optional<QuantizationParameter> peel(Value &scalar, ArrayRef<Index> at, bool is8Bit,
                                                 double absent) {
  Operation *op = scalar.getDefiningOp();
  if (!isa_and_nonnull<Ops...>(op))
    return QuantizationParameter{.constant = absent};
  scalar = op->getOperand(0);
  if (std::optional<double> constant = constantOf(op->getOperand(1)))
    return QuantizationParameter{.constant = *constant};
  return readBehind(op->getOperand(1), at, is8Bit);
}

static bool fits8Bits(double number, bool isUnsigned) {
  double least = isUnsigned ? 0 : -128;
  return number == std::floor(number) && number >= least && number <= least + 255;
}

std::optional<Dequantization> Dequantization::of(Value tensor) {
  auto [root, at] = throughViews(tensor);
  auto map = root.getDefiningOp<MapOp>();
  Type element = typeOf(tensor).getElementType();
  if (!map || elementCount(tensor) == 0 || !(element.isF32() || element.isInteger(32)))
    return std::nullopt;
  Value scalar = yieldedBy(map.getBody())[0];
  auto scale = peel<arith::MulFOp>(scalar, at, /*is8Bit=*/false, 1);
  auto zero = peel<arith::SubFOp, arith::SubIOp>(scalar, at, /*is8Bit=*/true, 0);
  auto codes = readBehind(scalar, at, /*is8Bit=*/true);
  if (!scale || !zero || !codes || !std::isfinite(scale->constant) ||
      (zero->isConstant() ? !fits8Bits(zero->constant, codes->isUnsigned)
                          : zero->isUnsigned != codes->isUnsigned))
    return std::nullopt;
  Shape shape(shapeOf(tensor));
  return Dequantization{shape, codes->tensor, untangle(codes->indices, shape), codes->isUnsigned,
                        *zero, *scale};
}

IntegerAttr Dequantization::zeroPointAttr() const {
  auto type = IntegerType::get(source.getContext(), 8,
                               isUnsigned ? IntegerType::Unsigned : IntegerType::Signed);
  return IntegerAttr::get(type, static_cast<int64_t>(zeroPoint.constant));
}

std::optional<Rounding> Rounding::of(Value code) {
  auto truncation = code.getDefiningOp<arith::TruncIOp>();
  if (!truncation || !code.getType().isInteger(8))
    return std::nullopt;
  Value scalar = truncation.getIn();
  // Steps back over an `Op`, and gives its constant operand.
  auto constantBehind = [&]<typename Op>(Op op) -> std::optional<double> {
    if (!op)
      return std::nullopt;
    scalar = op.getLhs();
    return constantOf(op.getRhs());
  };
  auto addition = scalar.getDefiningOp<arith::AddIOp>();
  std::optional<double> zero = addition ? constantBehind(addition) : 0;
  auto toInteger = scalar.getDefiningOp<arith::FPToSIOp>();
  auto round = toInteger ? toInteger.getIn().getDefiningOp<math::RoundEvenOp>() : nullptr;
  if (!zero || !round || !round.getType().isF32())
    return std::nullopt;
  auto lower = round.getOperand().getDefiningOp<arith::MinNumFOp>();
  std::optional<double> greatest = constantBehind(lower);
  auto raise = scalar.getDefiningOp<arith::MaxNumFOp>();
  std::optional<double> least = constantBehind(raise);
  if (!greatest || !least)
    return std::nullopt;
  return Rounding{scalar, raise, lower, round, *least, *greatest, static_cast<int64_t>(*zero)};
}

bool Rounding::fits(bool isUnsigned) const {
  auto holds = [&](double bound) {
    return fits8Bits(std::nearbyint(bound) + static_cast<double>(zeroPoint), isUnsigned);
  };
  return holds(least) && holds(greatest);
}

} // namespace castnn

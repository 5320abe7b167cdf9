// Chooses the products that take pairs of bfloat16s, and builds a step of them.
#include "compiler/generate/cpu/product/Bfloat16.h"

#include "compiler/generate/Shapes.h"
#include "compiler/rewrite/HalfPrecision.h"
#include "compiler/rewrite/Widening.h"

using namespace mlir;

namespace castnn::cpu {
namespace {

/// The packed operand is the words of `NarrowMatrices`, each of which holds one column's pair.
class Bfloat16Step : public ProductStep {
public:
  int64_t group() const override { return 2; }
  Val loadWeights(const Pointer &from, int64_t lanes) const override {
    return loadPairs(from, lanes, /*splat=*/false);
  }
  Val loadFactor(const Pointer &from, int64_t lanes) const override {
    return loadPairs(from, lanes, /*splat=*/true);
  }
  Val multiplyAdd(Val factor, std::optional<int64_t>, Val weights, Val sum) const override {
    return sum.builder().create<kernel::DotOp>(sum.type(), factor.get(), weights.get(), sum.get(),
                                               IntegerAttr(), /*is_unsigned=*/false);
  }

private:
  static Val loadPairs(const Pointer &from, int64_t lanes, bool splat) {
    return from.loadGroups(VectorType::get({lanes, 2}, from.builder().ir().getBF16Type()), splat);
  }
};

} // namespace

const ProductStep &stepFor(Value lhs) {
  static const Bfloat16Step pairs;
  return graph::typeOf(lhs).getElementType().isBF16() ? pairs : ProductStep::ofFloats();
}

static bool gainsByDot(graph::ProducerOp op, const InstructionSet &isa,
                       const ConvPreference &preference) {
  if (!llvm::isa<graph::ConvOp, graph::MatMulOp>(*op) || !computesInFloat32(op) ||
      !narrowAttrOf(op->getOperand(1)) ||
      !llvm::isa_and_nonnull<BFloat16Type>(halfTypeOf(op->getOperand(1))) ||
      elementCount(op->getOperand(0)) == 0)
    return false;
  // A pair must not straddle two runs of the input, and a short run does not pay for its rounding.
  auto suits = [](int64_t run) { return run % 2 == 0 && run >= 16; };
  auto conv = dyn_cast<graph::ConvOp>(*op);
  if (!conv) // A single row waits for its weights anyway.
    return suits(graph::shapeOf(op->getOperand(0)).back()) &&
           op.getTensorType().getShape().end()[-2] > 1;
  ConvShape floats = convShapeOf(conv);
  if (!suits(floats.inputChannels) || whyPlainOnly(floats))
    return false;
  // Winograd's algorithm may save more than pairs do.
  ConvShape pairs = floats;
  pairs.takesPairs = true;
  const ConvAlgorithm &withFloats = *chooseConvAlgorithm(floats, isa, preference).algorithm;
  const ConvAlgorithm &withPairs = *chooseConvAlgorithm(pairs, isa, preference).algorithm;
  if (&withFloats != &withPairs && preference.request != "auto")
    return false;
  return estimateCycles(withPairs, pairs, isa) < estimateCycles(withFloats, floats, isa);
}

void feedDotProducts(func::FuncOp model, const InstructionSet &isa,
                     const ConvPreference &preference) {
  roundActivations(model, BFloat16Type::get(model.getContext()), [&](OpOperand &operand) {
    auto op = cast<graph::ProducerOp>(operand.getOwner());
    return operand.getOperandNumber() == 0 && gainsByDot(op, isa, preference)
               ? HalfOperand::Needed
               : HalfOperand::Refused;
  });
}

} // namespace castnn::cpu

// Rounds weights to 16 bits, and chooses the GEMMs that take bf16 activations too.
#include "compiler/constants/CompressedData.h"
#include "compiler/rewrite/HalfPrecision.h"
#include "compiler/rewrite/Widening.h"
#include "compiler/select/Shapes.h"
#include "targets/cpu/select/CpuSelection.h"

using namespace mlir;

namespace castnn::cpu {

static bool gainsByDot(graph::ProducerOp op, const InstructionSet &isa,
                       const ConvPreference &preference) {
  if (!llvm::isa<graph::ConvOp, graph::MatMulOp>(*op) || !computesInFloat32(op) ||
      !compressedAttrOf(op->getOperand(1)) ||
      !llvm::isa_and_nonnull<BFloat16Type>(halfTypeOf(op->getOperand(1))) ||
      elementCount(op->getOperand(0)) == 0)
    return false;
  // A pair must not straddle two runs of the input, and a short run does not pay for its rounding.
  auto suits = [](int64_t run) { return run % 2 == 0 && run >= 16; };
  auto conv = dyn_cast<graph::ConvOp>(*op);
  if (!conv) // A single row is bound by the loading of its weights anyway.
    return !graph::sizesOf(op) && suits(graph::shapeOf(op->getOperand(0)).back()) &&
           op.getTensorType().getShape().end()[-2] > 1;
  ConvShape floats = convShapeOf(conv);
  if (!suits(floats.inputChannels) || whyPlainOnly(floats))
    return false;
  // Winograd's algorithm may save more than pairs do.
  ConvShape pairs = floats;
  pairs.hasBf16Operands = true;
  Algorithm withFloats = chooseConvAlgorithm(floats, isa, preference).algorithm;
  Algorithm withPairs = chooseConvAlgorithm(pairs, isa, preference).algorithm;
  if (withFloats != withPairs && !preference.request.isAuto())
    return false;
  return estimateCycles(withPairs, pairs, isa) < estimateCycles(withFloats, floats, isa);
}

/// Activations stay fp32 unless a dot product takes them: they pass through the caches, and a GEMM
/// that had to widen its left operand would only lose time.
void lowerPrecision(func::FuncOp model, Precision precision, const InstructionSet &isa,
                    const ConvPreference &preference) {
  Type half = halfTypeFor(precision, model.getContext());
  if (!half)
    return;
  roundWeights(model, half);
  if (!half.isBF16() || !isa.bf16())
    return;
  roundActivations(model, half, [&](OpOperand &operand) {
    auto op = dyn_cast<graph::ProducerOp>(operand.getOwner());
    return op && operand.getOperandNumber() == 0 && gainsByDot(op, isa, preference)
               ? HalfOperand::Needed
               : HalfOperand::Refused;
  });
}

} // namespace castnn::cpu

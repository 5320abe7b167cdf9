#include "targets/cpu/select/CpuSelection.h"

#include "compiler/constants/CompressedData.h"
#include "compiler/select/AttentionSelection.h"
#include "compiler/select/Selection.h"
#include "compiler/select/Shapes.h"
#include "dialects/graph/Planar.h"
#include "dialects/graph/TreeOps.h"
#include "targets/cpu/schedule/AttentionSchedule.h"
#include "targets/cpu/select/PlanarLayout.h"
#include "targets/cpu/select/TypedGemms.h"

using namespace mlir;

namespace castnn::cpu {

/// Any op but a convolution has one fast algorithm, which is used wherever it applies.
static Algorithm fastAlgorithmOf(Operation *op) {
  if (llvm::isa<graph::AttentionOp>(op))
    return Algorithm::Attention;
  if (llvm::isa<graph::MatMulOp, graph::TreesOp>(op))
    return Algorithm::Tiled;
  return llvm::isa<graph::PoolOp>(op) ? Algorithm::Window : Algorithm::Rows;
}

static std::optional<std::string> whyNoFastKernel(graph::ProducerOp op, const InstructionSet &isa) {
  if (llvm::isa<graph::TreesOp>(*op) && !hasEmptyOperand(op))
    return std::nullopt;
  if (std::optional<TypedGemmShape> shape = typedGemmOf(op))
    return prefersDotProducts(*shape)
               ? std::optional("dot products suit a single row or column better")
               : std::nullopt;
  if (!computesInFloat32(op))
    return "the operands are not float32";
  if (hasEmptyOperand(op))
    return "an operand is empty";
  if (auto matmul = dyn_cast<graph::MatMulOp>(*op)) {
    if (graph::sizesOf(op) && compressedAttrOf(matmul.getRhs()))
      return "the depth of its compressed weights varies";
    ArrayRef<int64_t> result = matmul.getType().getShape();
    return whyNotPacked(distinctBytes(matmul.getRhs()), result.end()[-2], result.back(), isa);
  }
  if (auto pool = dyn_cast<graph::PoolOp>(*op))
    return whyNotPool(convShapeOf(pool), isa);
  return std::nullopt;
}

void selectAlgorithm(Operation *op, const InstructionSet &isa, const ConvPreference &preference) {
  if (graph::zeroPointOf(op))
    return selectInt8Algorithm(op, isa, preference.request);
  if (auto conv = dyn_cast<graph::ConvOp>(op)) {
    ConvChoice choice = chooseConvAlgorithm(convShapeOf(conv), isa, preference);
    return recordSelection(op, choice.algorithm, choice.rejected);
  }
  if (auto attention = dyn_cast<graph::AttentionOp>(op))
    return selectAttention(attention, obstacleToCpuAttention(attentionShapeOf(attention)),
                           [&](Operation *part) { selectAlgorithm(part, isa, preference); });
  if (std::optional<std::string> reason = whyNoFastKernel(cast<graph::ProducerOp>(op), isa))
    recordSelection(op, Algorithm::Plain, Rejection(nameOf(fastAlgorithmOf(op)), *reason));
  else
    recordSelection(op, fastAlgorithmOf(op));
}

std::optional<std::string> whyAlgorithmFails(Operation *op, const InstructionSet &isa) {
  Algorithm algorithm = graph::algorithmOf(op);
  if (algorithm == Algorithm::Plain)
    return std::nullopt;
  if (graph::isPlanar(op))
    return isWinograd(algorithm) ? "it has no kernel for planes" : whyNotPlanar(op, isa);
  if (graph::zeroPointOf(op))
    return whyInt8AlgorithmFails(op, algorithm, isa);
  if (takesBf16(op) && !isa.bf16())
    return "this target has no bf16 dot product";
  if (auto conv = dyn_cast<graph::ConvOp>(op))
    return whyNotApplicable(algorithm, convShapeOf(conv), isa);
  if (algorithm != fastAlgorithmOf(op))
    return "a CPU has no such kernel";
  return whyNoFastKernel(cast<graph::ProducerOp>(op), isa);
}

} // namespace castnn::cpu

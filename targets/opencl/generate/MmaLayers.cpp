#include "targets/opencl/generate/MmaLayers.h"

#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Widening.h"
#include "compiler/select/Shapes.h"
#include "targets/opencl/generate/Packs.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace castnn::opencl {

std::optional<MmaInput> allowedInputOf(Operation *op) {
  if (graph::isExact(op))
    return std::nullopt;
  switch (graph::targetOf(op).getPrecision()) {
  case Precision::Fp32: return std::nullopt;
  case Precision::Fp16: return MmaInput::F16;
  case Precision::Bf16: return MmaInput::Bf16;
  case Precision::Tf32: return MmaInput::Tf32;
  }
  llvm_unreachable("unknown precision");
}

bool hasLeftPacks(graph::ProducerOp op, MmaInput input) {
  const Layer layer = layerOf(op);
  auto conv = dyn_cast<graph::ConvOp>(*op);
  // A copy can pad with nothing but zeros.
  if (input == MmaInput::Int8)
    return layer.gemm.loadsVectors && (graph::zeroPointOf(op).getValue().isZero() || !conv ||
                                       !convShapeOf(conv).readsPadding());
  const SizeExpr run =
      conv ? graph::shapeOf(conv.getFilter()).back() : liveGemmOf(op, layer.gemm).depth;
  return graph::typeOf(op->getOperand(0)).getElementType() == termTypeOf(input, op.getContext()) &&
         isSame(run % (vectorLanes * termsPerPack(input)), 0);
}

bool hasRightPacks(graph::ProducerOp op, MmaInput input) {
  const Value right = op->getOperand(1);
  const GemmShape shape = layerOf(op).gemm;
  const bool isFloat32 = graph::typeOf(right).getElementType().isF32();
  if (!isPacked(right, shape))
    return input == MmaInput::Tf32 && isFloat32 && isa<graph::MatMulOp>(*op) &&
           shape.columns % vectorLanes == 0;
  if (!is16Bit(input))
    return input == MmaInput::Int8 || (isFloat32 && !compressedAttrOf(right));
  // A depth that varies may end inside a pack.
  return compressedAttrOf(right) && halfTypeOf(right) == termTypeOf(input, op.getContext()) &&
         (isa<graph::ConvOp>(*op) || graph::limitsOf(op).isFull());
}

bool mayMultiply(graph::ProducerOp op, MmaInput input) {
  if (input == MmaInput::Int8)
    return layerOf(op).packsInt8;
  const std::optional<MmaInput> allowed = allowedInputOf(op);
  return allowed && (input == allowed || input == MmaInput::Tf32) && op.getComputedType().isF32() &&
         !graph::zeroPointOf(op);
}

std::optional<MmaInput> bestInputOf(graph::ProducerOp op) {
  constexpr int64_t leastRows = 8, leastColumns = 4, leastDepth = 4;
  const GemmShape shape = layerOf(op).typical().gemm;
  if (shape.rows < leastRows || shape.columns < leastColumns || shape.depth < leastDepth)
    return std::nullopt;
  if (mayMultiply(op, MmaInput::Int8))
    return MmaInput::Int8;
  if (!mayMultiply(op, MmaInput::Tf32))
    return std::nullopt;
  // What is not stored in 16 bits may not fit them, and TF32 is as exact as either.
  const MmaInput allowed = allowedInputOf(op).value_or(MmaInput::Tf32);
  auto isRounded = [&](Value operand) {
    return graph::typeOf(operand).getElementType() == termTypeOf(allowed, op.getContext());
  };
  return hasRightPacks(op, allowed) || llvm::all_of(op->getOperands(), isRounded) ? allowed
                                                                                  : MmaInput::Tf32;
}

SmallVector<graph::ReadOp> shortcutsOf(graph::ProducerOp op) {
  auto isShortcut = [&](graph::ReadOp read) {
    return !read.getPadding() && !isConstantTensor(read.getTensor()) &&
           elementCount(graph::rootOf(read.getTensor())) >= elementCount(op->getResult(0));
  };
  return llvm::filter_to_vector(op.getElementRegion().getOps<graph::ReadOp>(), isShortcut);
}

MmaLayer mmaLayerOf(graph::ProducerOp op, MmaInput input) {
  const Layer layer = layerOf(op);
  MmaLayer onCores{input, gemmShapeOf(layer, 0), gemmShapeOf(layer.typical(), 0),
                   hasLeftPacks(op, input),
                   graph::elementBytes(op.getTensorType().getElementType())};
  for (graph::ReadOp read : shortcutsOf(op))
    onCores.shortcutBytes += graph::elementBytes(read.getType());
  for (GemmShape *shape : {&onCores.bound, &onCores.typical})
    shape->depth = ceilDiv(shape->depth, termsPerPack(input));
  return onCores;
}

} // namespace castnn::opencl

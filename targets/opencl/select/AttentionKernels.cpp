#include "targets/opencl/select/AttentionKernels.h"

#include "compiler/rewrite/Graph.h"
#include "compiler/select/AttentionSelection.h"
#include "compiler/select/Shapes.h"
#include "dialects/opencl/OpenCLAttributes.h"
#include "targets/opencl/generate/Boxes.h"
#include "targets/opencl/generate/MmaLayers.h"
#include "targets/opencl/schedule/AttentionTile.h"
#include "targets/opencl/schedule/DecodingTile.h"

using namespace mlir;

namespace castnn::opencl {

static AttentionShape typicalShapeOf(graph::AttentionOp op) {
  AttentionShape shape = attentionShapeOf(op);
  shape.heads = typicalOf(graph::boxOf(op).dropBack(2).count());
  shape.queries = typicalOf(graph::boxOf(op).size(-2));
  shape.keys = typicalOf(graph::limitsOf(op).count());
  return shape;
}

/// Separate matmuls need room for the scores at their bounds, however few are typical.
static bool hasRoomForScores(graph::AttentionOp op, const DeviceProfile &profile) {
  const AttentionShape shape = attentionShapeOf(op);
  return double(shape.heads) * double(shape.queries) * double(shape.keys) * accumulatorBytes <=
         double(profile.maxBufferBytes);
}

/// Whether matmuls would visit hidden keys, widen a whole cache, or take memory by its capacity.
static bool shouldStayWhole(graph::AttentionOp op) {
  return !seesAllKeysInFloat32(op) ||
         (graph::decoderOf(op->getParentOfType<func::FuncOp>()) && !graph::limitsOf(op).isFull());
}

static DecodingTile decodingTileOf(graph::AttentionOp op, const DeviceProfile &profile) {
  const Box queries = graph::boxOf(op).dropBack(1);
  AttentionShape shape = attentionShapeOf(op);
  shape.heads = typicalOf(queries.slice(0, batchRank(op)).count());
  shape.queries = typicalOf(queries.slice(batchRank(op), queries.rank()).count());
  return decodingTileFor(shape, profile);
}

static bool takesFlashDecoding(graph::AttentionOp op, const DeviceProfile &profile) {
  constexpr int64_t fewQueries = 4;
  const AttentionShape shape = typicalShapeOf(op);
  const bool hasGroups = decodingTileOf(op, profile).groupSize() > 1;
  if (!shouldStayWhole(op))
    return shape.queries <= fewQueries && hasGroups;
  if (shape.queries <= fewQueries)
    return true;
  return hasGroups ? !takesTiles(shape, profile) : !hasRoomForScores(op, profile);
}

std::optional<MmaAttentionTile> mmaTileOf(graph::AttentionOp op, const DeviceProfile &profile) {
  const std::optional<MmaInput> input = allowedInputOf(op);
  if (!input || !op.getComputedType().isF32() || hasEmptyOperand(op) ||
      (isConstantTensor(op.getKey()) && isConstantTensor(op.getValue())))
    return std::nullopt;
  return mmaAttentionTileFor(*input, typicalShapeOf(op), profile);
}

/// Sharing the keys takes a second launch, so it is for long sequences.
static Attribute mmaScheduleFor(graph::AttentionOp op, const MmaAttentionTile &onCores,
                                const DeviceProfile &profile) {
  constexpr int64_t fewKeys = 1024;
  const AttentionShape shape = attentionShapeOf(op);
  const AttentionTile tile = attentionTileFor(shape, profile);
  const double items = double(shape.heads) * double(ceilDiv(shape.queries, onCores.queries())) *
                       double(onCores.groupSize());
  return AttentionAttr::get(op.getContext(), tile.members, tile.teams, tile.rows,
                            shape.keys > fewKeys ? keyPartsFor(items, profile) : 1,
                            MmaAttentionAttr::get(op.getContext(), onCores.input, onCores.warps,
                                                  onCores.rows, onCores.keys));
}

StringRef obstacleToAttentionKernels(graph::AttentionOp op, const DeviceProfile &profile) {
  if (takesFlashDecoding(op, profile) ||
      (shouldStayWhole(op) && takesTiles(typicalShapeOf(op), profile)))
    return "";
  return obstacleToFusedAttention(
      hasRoomForScores(op, profile) ? typicalShapeOf(op) : attentionShapeOf(op), profile);
}

Attribute attentionScheduleFor(graph::AttentionOp op, const DeviceProfile &profile) {
  if (const std::optional<MmaAttentionTile> onCores = mmaTileOf(op, profile))
    return mmaScheduleFor(op, *onCores, profile);
  if (takesFlashDecoding(op, profile)) {
    const DecodingTile tile = decodingTileOf(op, profile);
    return DecodingAttr::get(op.getContext(), tile.members, tile.teams, tile.rows, tile.partKeys,
                             tile.parts);
  }
  const AttentionShape shape = attentionShapeOf(op);
  const AttentionTile tile = attentionTileFor(shape, profile);
  // Any other attention is fused only if its queries fill the device, or its keys are few.
  const double items = double(shape.heads) * double(ceilDiv(shape.queries, tile.queries())) *
                       double(tile.groupSize());
  const int64_t parts = shouldStayWhole(op) ? keyPartsFor(items, profile) : 1;
  return AttentionAttr::get(op.getContext(), tile.members, tile.teams, tile.rows, parts, nullptr);
}

} // namespace castnn::opencl

// The rules on strides that kernel generation relies on.
#include "compiler/memory/OperandStrides.h"

#include "compiler/expand/Expand.h"
#include "compiler/memory/Planes.h"
#include "compiler/rewrite/Digits.h"
#include "compiler/rewrite/Graph.h"
#include "dialects/graph/Planar.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

static bool needsContiguousRows(OpOperand &use) {
  if (isPlanar(use.getOwner()))
    return false;
  if (auto conv = dyn_cast<ConvOp>(use.getOwner()))
    return &use == &conv.getInputMutable() &&
           (conv.getGroups() > 1 || shapeOf(use.get()).back() > fewChannels);
  // A bf16 dot product takes neighbours in pairs.
  if (isa<MatMulOp>(use.getOwner()) && use.getOperandNumber() == 0)
    return typeOf(use.get()).getElementType().isBF16();
  return !isa<MatMulOp, AttentionOp>(use.getOwner());
}

bool hasContiguousRows(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides) {
  return shape.empty() || shape.back() == 1 || strides.back() == 1;
}

std::optional<Shape> stridesThroughViews(Value tensor, ArrayRef<int64_t> rootStrides) {
  return dot(throughViews(tensor).indices, rootStrides).strides(shapeOf(tensor).size());
}

bool acceptsStrides(OpOperand &use, ArrayRef<int64_t> rootStrides) {
  if (!isHeavyOp(use.getOwner()) || elementCount(use.get()) == 0)
    return true;
  std::optional<Shape> strides = stridesThroughViews(use.get(), rootStrides);
  Schedule schedule = scheduleOf(use.getOwner());
  return strides &&
         (!needsContiguousRows(use) || hasContiguousRows(shapeOf(use.get()), *strides)) &&
         (!schedule || schedule.acceptsStrides(use.getOperandNumber(), *strides));
}

bool canHaveStrides(Value root, ArrayRef<int64_t> strides) {
  auto accepts = [&](OpOperand &use) { return acceptsStrides(use, strides); };
  if (auto loop = root.getDefiningOp<LoopOp>())
    if (!allUses(loop.getBody().getArgument(cast<OpResult>(root).getResultNumber()), accepts))
      return false;
  return canBeWrittenWith(root, strides) && allUses(root, accepts);
}

std::optional<Shape> rootStridesFor(Value tensor, ArrayRef<int64_t> wanted) {
  auto [root, at] = throughViews(tensor);
  if (root == tensor)
    return Shape(wanted);
  std::optional<Indices> inverse = invert(at, shapeOf(tensor), shapeOf(root));
  if (!inverse)
    return std::nullopt;
  std::optional<Shape> strides = dot(*inverse, wanted).strides(shapeOf(root).size());
  if (!strides)
    return std::nullopt;
  // Any stride suits a dimension of size 1; generators do best with the one that continues the run.
  ArrayRef<int64_t> shape = shapeOf(root);
  for (size_t dim = shape.size(); dim-- > 0;)
    if (shape[dim] == 1)
      (*strides)[dim] = dim + 1 == shape.size() ? 1 : (*strides)[dim + 1] * shape[dim + 1];
  return strides;
}

} // namespace castnn

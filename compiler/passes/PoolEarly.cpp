// The max of `f(x)` is `f` of the max of `x` if `f` never decreases, so such a map can
// follow a max-pool that it stood in front of, and run on fewer elements.
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace castnn::graph;

namespace castnn {
namespace {

/// What is known of a function of the map's input.
struct Trend {
  bool rises = true;
  bool isPositive = false;
};

} // namespace

/// The trend of `op`, given that of its one operand that is no constant; none if it has none.
static std::optional<Trend> follow(Operation *op, Value operand, Trend trend) {
  if (isa<arith::NegFOp>(op))
    return Trend{!trend.rises};
  if (isa<math::ExpOp, math::TanhOp, math::ErfOp>(op))
    return Trend{trend.rises, isa<math::ExpOp>(op)};
  if (op->getNumOperands() != 2)
    return std::nullopt;
  bool isLeft = op->getOperand(0) == operand;
  std::optional<double> constant = constantOf(op->getOperand(isLeft ? 1 : 0));
  if (!constant || !std::isfinite(*constant))
    return std::nullopt;
  if (isa<arith::AddFOp, arith::MaximumFOp, arith::MinimumFOp>(op))
    return Trend{trend.rises, trend.isPositive && !std::signbit(*constant)};
  if (*constant <= 0)
    return std::nullopt;
  if (isa<arith::MulFOp>(op) || (isa<arith::DivFOp>(op) && isLeft))
    return trend;
  if (isa<arith::DivFOp>(op) && trend.isPositive)
    return Trend{!trend.rises, true};
  return std::nullopt;
}

/// The read of which `map` yields an increasing function, if it is a plain chain of such steps.
static ReadOp risingRead(MapOp map) {
  auto reads = llvm::to_vector(map.getBody().getOps<ReadOp>());
  if (reads.size() != 1 || reads[0].getPadding() || isConstantTensor(reads[0].getTensor()) ||
      reads[0].getType() != map.getType().getElementType())
    return nullptr;
  Value value = reads[0];
  for (std::optional<Trend> trend = Trend(); trend && value.hasOneUse();) {
    Operation *user = *value.user_begin();
    if (user == &map.getBody().front().back())
      return trend->rises ? reads[0] : nullptr;
    if (user->getNumResults() != 1)
      break;
    trend = follow(user, value, *trend);
    value = user->getResult(0);
  }
  return nullptr;
}

/// An empty window gives minus infinity, which must not pass through the function.
static bool hasNoEmptyWindow(PoolOp pool) {
  Box limits = limitsOf(pool);
  for (auto [dim, taps, stride, dilation, pad] :
       llvm::enumerate(pool.getWindow(), pool.getStrides(), pool.getDilations(), pool.getPads())) {
    int64_t size = shapeOf(pool.getInput())[dim + 1];
    if (pad < 0 || pad > (taps - 1) * dilation || dilation > limits.size(dim).min() ||
        (shapeOf(pool)[dim + 1] - 1) * stride - pad >= size)
      return false;
    // At a smaller size the last window may end elsewhere in the padding.
    if (sizesOf(pool) && (shapeOf(pool)[dim + 1] - 1) * stride - pad + stride > size)
      return false;
  }
  return true;
}

static void moveBehindPool(PoolOp pool) {
  Value input = pool.getInput();
  auto [root, at] = throughViews(input);
  auto map = root.getDefiningOp<MapOp>();
  ReadOp read = map ? risingRead(map) : nullptr;
  if (!read || !isUsedOnlyBy(root, pool) || elementCount(pool) >= elementCount(root) ||
      !hasNoEmptyWindow(pool) || pool.getComputedType() != read.getType())
    return;
  Indices source = applyMap(read.getMap(), at);
  // A map that also gathers the pool's input into order has more to do than its function.
  std::optional<Shape> strides =
      rootOffset(read.getTensor(), source).strides(shapeOf(input).size());
  if (!strides || strides->back() > 1)
    return;

  OpBuilder ir(pool);
  GraphBuilder graph(ir, joinLocations(map.getLoc(), pool.getLoc()));
  Value result = graph.pool(
      Combiner::Max, graph.view(read.getTensor(), shapeOf(input), source), shapeOf(pool),
      pool.getWindow(), {pool.getStrides(), pool.getDilations(), pool.getPads(), sizesOf(pool)},
      [&](ElementBuilder &b, Val greatest) {
        Val element =
            copyScalars(b, map.getBody().front(), Indices(shapeOf(map).size()), {},
                        [&](ElementBuilder &, Value, ArrayRef<Index>) { return greatest; });
        return copyScalars(b, pool.getEpilogue().front(), b.indices(), element.get());
      });
  replaceOp(pool, result);
}

void poolEarly(func::FuncOp model) {
  forEachOp(model.getBody(), [](Operation *op) {
    if (auto pool = dyn_cast<PoolOp>(op); pool && pool.getCombiner() == Combiner::Max)
      moveBehindPool(pool);
  });
}

} // namespace castnn

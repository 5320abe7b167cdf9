#include "compiler/generate/Workload.h"

#include "compiler/select/Shapes.h"
#include "compiler/support/Arithmetic.h"
#include "dialects/graph/GraphOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace castnn {

static int64_t saturatingProduct(int64_t lhs, int64_t rhs) {
  constexpr uint64_t ceiling = uint64_t{1} << 56;
  return static_cast<int64_t>(std::min(llvm::SaturatingMultiply<uint64_t>(lhs, rhs), ceiling));
}

static int64_t instructionsOf(Operation *op) {
  constexpr int64_t elementaryFunction = 16;
  constexpr int64_t guessedTrips = 8;
  if (isa<arith::ConstantOp, graph::IndexOp, graph::SizeOp>(op) ||
      op->hasTrait<OpTrait::IsTerminator>())
    return 0;
  if (isa<math::MathDialect>(op->getDialect()) &&
      !isa<math::FmaOp, math::AbsFOp, math::FloorOp, math::CeilOp, math::RoundEvenOp>(op))
    return elementaryFunction;
  int64_t count = 1;
  for (Region &region : op->getRegions())
    count += instructionsIn(region);
  if (auto loop = dyn_cast<scf::ForOp>(op))
    if (std::optional<APInt> trips = loop.getStaticTripCount())
      return saturatingProduct(count, trips->getSExtValue());
  return isa<scf::ForOp, scf::WhileOp>(op) ? saturatingProduct(count, guessedTrips) : count;
}

int64_t instructionsIn(Region &region) {
  int64_t count = 0;
  for (Operation &op : region.getOps())
    count += instructionsOf(&op);
  return count;
}

static int64_t flopsPerElement(Operation *op) {
  return llvm::TypeSwitch<Operation *, int64_t>(op)
      .Case([](graph::ConvOp conv) {
        return 2 * product(graph::shapeOf(conv.getFilter()).drop_front());
      })
      .Case([](graph::MatMulOp matmul) { return 2 * graph::shapeOf(matmul.getLhs()).back(); })
      .Case([](graph::AttentionOp attention) {
        ArrayRef<int64_t> key = graph::shapeOf(attention.getKey());
        int64_t width = std::max<int64_t>(attention.getType().getShape().back(), 1);
        return 2 * key.back() * (key.end()[-2] + width) / width;
      })
      .Case([](graph::PoolOp pool) { return product(pool.getWindow()); })
      .Case([](graph::ReduceOp reduce) {
        return saturatingProduct(product(reduce.getExtents()), instructionsIn(reduce.getBody()));
      })
      .Case([](graph::SoftmaxOp) { return 20; })
      .Case([](graph::NormOp) { return 5; })
      .Default([](Operation *other) { return instructionsIn(other->getRegion(0)); });
}

static int64_t flopsOf(Operation *op) {
  if (auto group = dyn_cast<graph::DepthFirstOp>(op))
    return llvm::sum_of(llvm::map_range(group.getLayers(), flopsOf));
  return saturatingProduct(product(graph::domainOf(op->getRegions().back())), flopsPerElement(op));
}

Workload workloadOf(Operation *op) {
  Workload work{.flops = flopsOf(op)};
  for (Value tensor : graph::tensorsUsedBy(op))
    work.bytesMoved += distinctBytes(tensor);
  for (Value result : op->getResults())
    work.bytesMoved += graph::tensorBytes(graph::typeOf(result));
  return work;
}

} // namespace castnn

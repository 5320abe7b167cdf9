#include "compiler/generate/Workload.h"

#include "compiler/memory/Placement.h"
#include "compiler/select/Shapes.h"
#include "compiler/support/Arithmetic.h"
#include "dialects/graph/TreeOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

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
      .Case([](graph::TreesOp trees) {
        return trees.getTreesPerGroup() * (trees.getDepth() / trees.getLeafWidth() + 1);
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

/// How many elements one run of the op around `user` touches through it, if that shows.
static std::optional<int64_t> accessesOf(Operation *user) {
  if (!isa<graph::ReadOp, graph::GatherOp, memref::LoadOp, memref::StoreOp>(user))
    return std::nullopt;
  Region *region = graph::enclosingScalarRegion(user);
  int64_t reads = product(graph::domainOf(*region));
  for (Operation *around = user->getParentOp(); around != region->getParentOp();
       around = around->getParentOp()) {
    if (isa<scf::IfOp>(around))
      continue;
    auto loop = dyn_cast<scf::ForOp>(around);
    const std::optional<APInt> trips = loop ? loop.getStaticTripCount() : std::nullopt;
    if (!trips)
      return std::nullopt;
    reads = saturatingProduct(reads, trips->getSExtValue());
  }
  return reads;
}

/// A gather, a slice or a scatter may touch a small part of its tensor.
static double accessesTo(Value tensor, Operation *op) {
  double accesses = 0;
  for (Operation *user : tensor.getUsers())
    if (op->isAncestor(user)) {
      const std::optional<int64_t> count = accessesOf(user);
      accesses += count ? static_cast<double>(*count) : HUGE_VAL;
    }
  return accesses;
}

static int64_t bytesTouched(Value tensor, double accesses) {
  const int64_t elements = std::min(graph::typeOf(tensor).getNumElements(),
                                    graph::typeOf(graph::rootOf(tensor)).getNumElements());
  const double share = accesses / static_cast<double>(std::max<int64_t>(elements, 1));
  return std::llround(static_cast<double>(distinctBytes(tensor)) * std::min(share, 1.0));
}

/// The tensor that a routine changes where it lies, to give `result`; else null.
static Value updatedInPlace(OpResult result) {
  auto routine = dyn_cast<graph::RoutineOp>(result.getOwner());
  if (!routine || result.getResultNumber() >= routine.getInits().size())
    return nullptr;
  const Value init = routine.getInits()[result.getResultNumber()];
  const bool hasPlace = !isa_and_present<graph::ViewOp, graph::ConstantOp>(init.getDefiningOp());
  return hasPlace && placeOf(init) == placeOf(result) ? init : nullptr;
}

Workload workloadOf(Operation *op) {
  Workload work{.flops = flopsOf(op)};
  SmallVector<Value> read = graph::tensorsUsedBy(op);
  for (const OpResult result : op->getResults()) {
    double accesses = HUGE_VAL;
    if (const Value init = updatedInPlace(result)) {
      llvm::erase(read, init);
      accesses = accessesTo(op->getRegion(0).getArgument(result.getResultNumber()), op);
    }
    work.bytesMoved += bytesTouched(result, accesses);
  }
  for (const Value tensor : read)
    work.bytesMoved += bytesTouched(tensor, accessesTo(tensor, op));
  return work;
}

} // namespace castnn

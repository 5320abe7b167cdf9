#include "targets/opencl/generate/Prologues.h"

#include "compiler/emit/Views.h"
#include "compiler/generate/ScalarRegion.h"
#include "compiler/memory/FusedGroups.h"
#include "targets/opencl/generate/HeldRow.h"
#include "targets/opencl/generate/Packs.h"
#include "targets/opencl/generate/VectorForms.h"
#include "targets/opencl/generate/Window.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace castnn::opencl {

static Prologue prologueOf(graph::ProducerOp op) {
  if (graph::isExact(op) || graph::zeroPointOf(op))
    return {};
  if (auto norm = dyn_cast<graph::NormOp>(*op); norm && hasVectorRows(norm))
    return {Prologue::Kind::Norm};
  if (graph::algorithmOf(op) == Algorithm::Depthwise && op.getComputedType().isF32() &&
      windowLanesOf(op).width > 0)
    return {Prologue::Kind::Depthwise, product(graph::shapeOf(op->getOperand(1)).drop_front())};
  return {};
}

/// Whether the rows of the GEMM's left matrix are those of `producer`, in order.
static bool takesRowsOf(graph::ProducerOp producer, graph::ProducerOp gemm) {
  const GemmShape shape = layerOf(gemm).gemm;
  const Value left = gemm->getOperand(0);
  const ArrayRef<int64_t> whole = producer.getTensorType().getShape(), seen = graph::shapeOf(left);
  auto isOne = [](int64_t step) { return step == 1; };
  if (auto conv = dyn_cast<graph::ConvOp>(*gemm);
      conv && (shape.gathers || !llvm::all_of(conv.getStrides(), isOne) ||
               llvm::any_of(conv.getPads(), std::identity()) ||
               conv.getType().getShape().drop_back() != seen.drop_back()))
    return false;
  return graph::rootOf(left) == producer->getResult(0) && shape.batch == 1 &&
         whole.back() == seen.back() && product(whole) == product(seen) &&
         rootOffset(left) == linearize(domainIndices(seen), seen);
}

bool takesAllOf(graph::ProducerOp producer, graph::ProducerOp gemm) {
  const LiveGemm live = liveGemmOf(gemm, layerOf(gemm).gemm);
  const int64_t length = producer.getTensorType().getShape().back();
  return isSame(live.depth, length) && live.columns.min() > 0 && countOf(live.rows).max() > 0 &&
         isSame(graph::boxOf(producer).count(), live.rows.count() * length);
}

std::optional<MmaLayer> mmaLayerAfter(graph::ProducerOp producer, graph::ProducerOp gemm,
                                      MmaInput input) {
  const Prologue prologue = prologueOf(producer);
  if (!prologue || input == MmaInput::Int8 || !takesRowsOf(producer, gemm) ||
      layerOf(gemm).partColumns > 0)
    return std::nullopt;
  // Another work-group may not have stored it yet.
  auto isProduced = [&](Value tensor) { return graph::rootOf(tensor) == producer->getResult(0); };
  llvm::SetVector<Value> read;
  getUsedValuesDefinedAbove(gemm.getElementRegion(), read);
  if (isProduced(gemm->getOperand(1)) || llvm::any_of(read, isProduced))
    return std::nullopt;
  Shape vectors(producer.getTensorType().getShape());
  vectors.back() /= vectorLanes;
  if (!hasVectorForms(producer.getElementRegion(), acrossLanes(domainIndices(vectors))))
    return std::nullopt;
  MmaLayer layer = mmaLayerOf(gemm, input);
  layer.prologue = prologue;
  return layer;
}

static void emitPrologue(PlanBuilder &plan, KernelBuilder &k, graph::ProducerOp producer,
                         const MmaTile &tile, TileGroup &group, TermWriter write) {
  const ArrayRef<int64_t> shape = producer.getTensorType().getShape();
  const Value result = producer->getResult(0);
  auto indicesOf = [&](const Index &row) {
    return delinearize(group.clampRow(row), shape.drop_back());
  };
  auto finish = [&](const Index &row, const Indices &at, Val computed) {
    const Val terms = broadcast(
        emitRegion(k, producer.getElementRegion(), at, computed.get(), wholeVector), vectorLanes);
    write(row, inLane(at.back(), 0), terms);
    if (outsideGroup(result))
      k.when(group.ownsRow(row), [&] { k.at(result, at).store(terms, wholeVector); });
  };

  if (auto norm = dyn_cast<graph::NormOp>(*producer)) {
    const int64_t members = tile.groupSize() / tile.rows;
    const Index row = named(k, group.item / members, "row");
    auto sum = [&](Val own) {
      return joinLanes(own, members, [](Val lhs, Val rhs) { return lhs + rhs; });
    };
    return normalizeHeldRow(k, norm, indicesOf(row), {group.item % members, members, sum},
                            [&](const Indices &at, Val values) { finish(row, at, values); });
  }
  WindowSums window(plan, k, producer, /*run=*/1);
  const int64_t vectors = shape.back() / vectorLanes;
  const int64_t pieces = tile.rows * vectors, trips = ceilDiv(pieces, tile.groupSize());
  // The loads of several windows are in flight together.
  constexpr int64_t mostLoads = 27;
  const int64_t taps = product(graph::shapeOf(producer->getOperand(1)).drop_front());
  const int64_t together = ceilDiv(trips, ceilDiv(trips, std::max<int64_t>(1, mostLoads / taps)));
  k.loop({"trip", 0, trips, together}, [&](const Index &first) {
    SmallVector<std::tuple<Index, Indices, Val, Val>> windows;
    for (int64_t trip = 0; trip < together; ++trip) {
      const Index wanted = (first + trip) * tile.groupSize() + group.item;
      const Index piece = k.min(wanted, pieces - 1), row = named(k, piece / vectors, "row");
      Indices at = indicesOf(row);
      at.push_back(piece % vectors);
      at = acrossLanes(at);
      windows.emplace_back(row, at, window.sumsFrom(at).front(), k.less(wanted, pieces));
    }
    for (const auto &[row, at, sums, exists] : windows)
      k.when(exists, [&] { finish(row, at, sums); });
  });
}

void addWithPrologue(PlanBuilder &plan, GemmLayer &generator, graph::ProducerOp producer,
                     const MmaLayer &layer, const MmaSchedule &schedule) {
  generator.add(layer, schedule, [&](KernelBuilder &k, TileGroup &group, TermWriter write) {
    emitPrologue(plan, k, producer, schedule.tile, group, write);
  });
}

void reserveResultOf(graph::ProducerOp producer, PlanBuilder &plan) {
  if (!outsideGroup(producer->getResult(0)))
    plan.opWorkspace().reserveFor(producer->getResult(0));
}

} // namespace castnn::opencl

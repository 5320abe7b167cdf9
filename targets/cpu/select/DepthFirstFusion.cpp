#include "targets/cpu/select/DepthFirstFusion.h"

#include "compiler/memory/FusedGroups.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"
#include "compiler/select/Shapes.h"
#include "dialects/graph/Planar.h"
#include "targets/cpu/select/AmxSelection.h"
#include "targets/cpu/select/WriteSchedules.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn::cpu {

/// The `dot` algorithm has no blocks of channels, and int8 layers are left out below.
static bool isWindow(Operation *op) {
  return isSlidingWindow(algorithmOf(op)) && algorithmOf(op) != Algorithm::Dot;
}

static bool canBeFused(Operation *op) {
  return shapeOf(op->getResult(0)).size() == 4 && !zeroPointOf(op) && !isPlanar(op) &&
         !runsOnAmx(op) && computesInFloat32(cast<ProducerOp>(op));
}

static bool isGemm(ConvOp conv, ProducerOp window) {
  return conv && conv->getBlock() == window->getBlock() && conv.getGroups() == 1 &&
         (algorithmOf(conv) == Algorithm::Pointwise || algorithmOf(conv) == Algorithm::Direct) &&
         canBeFused(conv);
}

static ConvOp tailOf(ProducerOp window) {
  Value result = window->getResult(0);
  auto conv = result.hasOneUse() ? dyn_cast<ConvOp>(*result.user_begin()) : nullptr;
  bool fits = isGemm(conv, window) && algorithmOf(conv) == Algorithm::Pointwise &&
              conv.getInput() == result &&
              llvm::all_of(conv.getStrides(), [](int64_t stride) { return stride == 1; }) &&
              shapeOf(conv).drop_back() == shapeOf(result).drop_back();
  return fits ? conv : nullptr;
}

static PoolOp poolOf(ProducerOp window) {
  Value result = window->getResult(0);
  auto pool = result.hasOneUse() ? dyn_cast<PoolOp>(*result.user_begin()) : nullptr;
  if (!pool || pool->getBlock() != window->getBlock() || !isWindow(pool) || !canBeFused(pool))
    return nullptr;
  WindowDim down = convShapeOf(pool).dims.front();
  bool fits = down.span(1) == down.stride && down.pad == 0 && !down.readsPadding();
  return fits ? pool : nullptr;
}

/// Whether `use` is `tail` reading an element whose line the window's ring still holds.
static bool isResidual(OpOperand &use, ProducerOp window, ConvOp tail) {
  auto read = dyn_cast<ReadOp>(use.getOwner());
  WindowDim down = windowShapeOf(window).dims.front();
  return read && tail && tensorOpOf(read) == tail && shapeOf(use.get()) == shapeOf(tail) &&
         indicesOf(read) == domainIndices(shapeOf(tail)) && down.stride == 1 && down.pad >= 0 &&
         down.pad < down.span(1);
}

static ConvOp headOf(ProducerOp window, ConvOp tail) {
  OpOperand &input = window->getOpOperand(0);
  auto conv = input.get().getDefiningOp<ConvOp>();
  bool fits = isGemm(conv, window) && llvm::all_of(conv->getUses(), [&](OpOperand &use) {
                return &use == &input || isResidual(use, window, tail);
              });
  return fits ? conv : nullptr;
}

/// The reduction that comes next, if it combines each channel of `window` over all positions.
static ReduceOp summaryOf(ProducerOp window) {
  auto reduce = dyn_cast_if_present<ReduceOp>(nextComputation(window));
  if (!reduce || !llvm::hasNItems(reduce.getBody().front(), 2))
    return nullptr;
  auto read = yieldedBy(reduce.getBody())[0].getDefiningOp<ReadOp>();
  ArrayRef<int64_t> map = window.getTensorType().getShape();
  ArrayRef<int64_t> results = shapeOf(reduce);
  if (!read || read.getPadding() || rootOf(read.getTensor()) != window->getResult(0) ||
      !read.getType().isF32() || product(results) != map[0] * map[3] ||
      product(reduce.getExtents()) != map[1] * map[2] ||
      (sizesOf(reduce) && reduce.getExtents() != map.slice(1, 2)))
    return nullptr;
  bool readsWindowAgain = false;
  reduce.getEpilogue().walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      readsWindowAgain |= rootOf(operand) == window->getResult(0);
  });
  Indices domain = domainIndices(domainOf(reduce.getBody()));
  Indices result = delinearize(linearize(ArrayRef(domain).take_front(results.size()), results),
                               {map[0], map[3]});
  Index position = linearize(ArrayRef(domain).drop_front(results.size()), reduce.getExtents());
  Index expected = linearize({result[0], position, result[1]}, {map[0], map[1] * map[2], map[3]});
  bool fits = !readsWindowAgain && rootOffset(read.getTensor(), indicesOf(read)) == expected;
  return fits ? reduce : nullptr;
}

/// The ways to take in the neighbours of `window`.
static SmallVector<FusedLayers> candidatesAround(ProducerOp window) {
  if (!isWindow(window) || !canBeFused(window))
    return {};
  ConvOp tail = tailOf(window);
  SmallVector<FusedLayers> candidates = {
      {headOf(window, nullptr), window, nullptr, summaryOf(window)}};
  if (tail)
    candidates.append({{nullptr, window, tail}, {headOf(window, tail), window, tail}});
  if (PoolOp pool = poolOf(window))
    candidates.append({{.window = window, .pool = pool},
                       {.head = headOf(window, nullptr), .window = window, .pool = pool}});
  return candidates;
}

std::optional<FusedLayers> layersOf(DepthFirstOp group) {
  auto ops = llvm::to_vector_of<Operation *>(group.getLayers());
  for (ProducerOp window : group.getLayers())
    for (const FusedLayers &layers : candidatesAround(window))
      if (layers.ops() == ops && (!layers.summary || outsideGroup(window->getResult(0))))
        return layers;
  return std::nullopt;
}

/// The candidate that saves most; one without a window if none saves.
static std::pair<FusedLayers, DepthFirstSchedule> bestGroupAround(ProducerOp window,
                                                                  const InstructionSet &isa) {
  FusedLayers best;
  DepthFirstSchedule bestSchedule;
  for (const FusedLayers &layers : candidatesAround(window)) {
    std::optional<DepthFirstSchedule> schedule = scheduleDepthFirst(layers.shape(), isa);
    if (schedule && schedule->savedCycles > bestSchedule.savedCycles)
      std::tie(best, bestSchedule) = std::tie(layers, *schedule);
  }
  return {best, bestSchedule};
}

DenseMap<Operation *, double> savingsByFusion(Operation *model, const InstructionSet &isa) {
  DenseMap<Operation *, double> savings;
  model->walk([&](ProducerOp op) {
    auto [layers, schedule] = bestGroupAround(op, isa);
    if (layers.window)
      for (Operation *layer : layers.ops())
        savings[layer] =
            std::max(savings[layer], schedule.savedCycles / real(std::ssize(layers.ops())));
  });
  return savings;
}

static void fuseAround(ProducerOp window, const InstructionSet &isa) {
  auto [best, schedule] = bestGroupAround(window, isa);
  if (!best.window)
    return;
  // Nothing else uses the head, nor a window that has a tail or a pool, so both can wait for their
  // user.
  if (best.tail || best.pool)
    window->moveBefore(best.ops().back());
  if (best.head)
    best.head->moveBefore(window);
  fuseDepthFirst(best.ops(), writeLayerSchedules(best, schedule, isa));
}

void fuseGroups(Operation *model, const InstructionSet &isa) {
  SmallVector<ProducerOp> windows;
  model->walk([&](ProducerOp op) {
    if (isWindow(op))
      windows.push_back(op);
  });
  for (ProducerOp window : windows)
    if (!groupOf(window))
      fuseAround(window, isa);
}

} // namespace castnn::cpu

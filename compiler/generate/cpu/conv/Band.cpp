#include "compiler/generate/cpu/conv/Band.h"

#include "compiler/generate/Backend.h"
#include "compiler/generate/Shapes.h"
#include "compiler/generate/cpu/conv/WindowLayer.h"
#include "compiler/memory/Bands.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn::cpu {

static bool isWindow(Operation *op) {
  return llvm::is_contained<StringRef>({"depthwise", "grouped", "window"}, selectedAlgorithm(op));
}

Band Band::around(Operation *op) {
  Band band;
  for (Operation *member : bandOf(op)) {
    if (band.window && isa<PoolOp>(member))
      band.pool = cast<PoolOp>(member);
    else if (isWindow(member))
      band.window = cast<ProducerOp>(member);
    else if (auto conv = dyn_cast<ConvOp>(member))
      (band.window ? band.tail : band.head) = conv;
    else
      band.summary = dyn_cast<ReduceOp>(member);
  }
  return band;
}

SmallVector<Operation *> Band::ops() const {
  Band layers = *this;
  SmallVector<Operation *> all = {layers.head, layers.window, layers.tail, layers.summary,
                                  layers.pool};
  llvm::erase(all, nullptr);
  return all;
}

BandShape Band::shape() const {
  BandShape shape{.window = windowShapeOf(window)};
  if (head)
    shape.head = convShapeOf(head);
  if (tail)
    shape.tail = convShapeOf(tail);
  if (pool)
    shape.pool = convShapeOf(pool);
  shape.tailReadsHead = head && !head->hasOneUse();
  return shape;
}

/// Whether `op` has what a band needs of each layer, and is in none yet.
static bool isFreeLayer(Operation *op) {
  return !op->hasAttr(bandAttrName) && shapeOf(op->getResult(0)).size() == 4 &&
         computesInFloat32(cast<ProducerOp>(op));
}

static bool isProduct(ConvOp conv, ProducerOp window) {
  return conv && conv->getBlock() == window->getBlock() && conv.getGroups() == 1 &&
         (selectedAlgorithm(conv) == "pointwise" || selectedAlgorithm(conv) == "direct") &&
         isFreeLayer(conv);
}

static ConvOp tailOf(ProducerOp window) {
  Value result = window->getResult(0);
  auto conv = result.hasOneUse() ? dyn_cast<ConvOp>(*result.user_begin()) : nullptr;
  bool fits = isProduct(conv, window) && selectedAlgorithm(conv) == "pointwise" &&
              conv.getInput() == result &&
              llvm::all_of(conv.getStrides(), [](int64_t stride) { return stride == 1; }) &&
              shapeOf(conv).drop_back() == shapeOf(result).drop_back();
  return fits ? conv : nullptr;
}

static PoolOp poolOf(ProducerOp window) {
  Value result = window->getResult(0);
  auto pool = result.hasOneUse() ? dyn_cast<PoolOp>(*result.user_begin()) : nullptr;
  if (!pool || pool->getBlock() != window->getBlock() || !isWindow(pool) || !isFreeLayer(pool))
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
  bool fits = isProduct(conv, window) && llvm::all_of(conv->getUses(), [&](OpOperand &use) {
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
      product(reduce.getExtents()) != map[1] * map[2])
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

/// Of the ways to take in the window's neighbours, the one that saves most.
static std::optional<Band> bestBandAround(ProducerOp window, const InstructionSet &isa) {
  ConvOp tail = tailOf(window);
  SmallVector<Band> candidates = {{headOf(window, nullptr), window, nullptr, summaryOf(window)}};
  if (tail)
    candidates.append({{nullptr, window, tail}, {headOf(window, tail), window, tail}});
  if (PoolOp pool = poolOf(window))
    candidates.append({{.window = window, .pool = pool},
                       {.head = headOf(window, nullptr), .window = window, .pool = pool}});
  std::optional<Band> best;
  double mostSaved = 0;
  for (const Band &band : candidates) {
    std::optional<BandSchedule> schedule = scheduleBand(band.shape(), isa);
    if (schedule && schedule->savedCycles > mostSaved) {
      best = band;
      mostSaved = schedule->savedCycles;
    }
  }
  return best;
}

void findBands(Operation *model, const InstructionSet &isa) {
  SmallVector<ProducerOp> windows;
  model->walk([&](ProducerOp op) {
    if (isWindow(op))
      windows.push_back(op);
  });
  int64_t count = 0;
  for (ProducerOp window : windows) {
    std::optional<Band> band = isFreeLayer(window) ? bestBandAround(window, isa) : std::nullopt;
    if (!band)
      continue;
    // Nothing else uses the head, nor a window that has a tail or a pool, so both can wait for
    // their user.
    if (band->tail || band->pool)
      window->moveBefore(band->ops().back());
    if (band->head)
      band->head->moveBefore(window);
    Attribute number = mlir::Builder(model).getI64IntegerAttr(count++);
    for (Operation *op : band->ops())
      op->setDiscardableAttr(bandAttrName, number);
  }
}

} // namespace castnn::cpu

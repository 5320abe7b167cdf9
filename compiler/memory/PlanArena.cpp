// Finds when each buffer is in use, lets results overwrite dying operands, and packs the arena.
#include "compiler/memory/ArenaPacking.h"
#include "compiler/memory/MemoryPasses.h"
#include "compiler/memory/Overwrite.h"
#include "compiler/memory/Placement.h"
#include "compiler/rewrite/Graph.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {
namespace {

class ArenaPlanner {
public:
  void run(func::FuncOp model) {
    measure(model.front());
    forEachOp(model.getBody(), [&](Operation *op) {
      if (isa<ProducerOp>(op) && !groupOf(op))
        overwriteDyingBuffer(op->getResult(0));
    });
    ArenaLayout layout = packArena(lifetimes);
    forEachOp(model.getBody(), [&](Operation *op) { applyLayout(op, layout); });
    mlir::Builder b(model);
    model->setAttr(arenaBytesAttrName, b.getI64IntegerAttr(layout.bytes));
    model->setAttr(peakLiveBytesAttrName, b.getI64IntegerAttr(layout.peakLiveBytes));
  }

private:
  /// The entry of `lifetimes` for the buffer that holds `root`; none outside the arena.
  std::optional<size_t> entryOf(Value root) {
    PlaceAttr place = placeOf(root);
    if (!place || place.getSpace() != MemorySpace::Arena)
      return std::nullopt;
    auto [entry, isNew] = entries.try_emplace(place.getIndex(), lifetimes.size());
    if (isNew)
      lifetimes.push_back({0, now, now});
    return entry->second;
  }

  void touch(Value root) {
    std::optional<size_t> entry = entryOf(root);
    if (!entry)
      return;
    Lifetime &lifetime = lifetimes[*entry];
    lifetime.last = now;
    if (elementCount(root) == 0)
      return;
    PlaceAttr place = placeOf(root);
    int64_t reach = dot(domainIndices(shapeOf(root)), place.getStrides().asArrayRef()).max() + 1;
    lifetime.bytes = std::max(
        lifetime.bytes, place.getOffset() + reach * elementBytes(typeOf(root).getElementType()));
  }

  /// What a branch or a loop uses from outside, and what a loop carries, lives until its end.
  void measure(Block &block) {
    for (Operation &op : block) {
      if (isa<ViewOp, ConstantOp>(op))
        continue;
      if (isa<LoopOp>(op))
        for (Value result : op.getResults())
          touch(result);
      if (isa<IfOp, LoopOp>(op))
        for (Region &region : op.getRegions())
          measure(region.front());
      steps[&op] = ++now;
      for (Value tensor : tensorsUsedBy(&op))
        touch(rootOf(tensor));
      for (Value result : op.getResults())
        if (isa<RankedTensorType>(result.getType()))
          touch(result);
    }
  }

  void overwriteDyingBuffer(OpResult result) {
    int64_t step = steps.at(result.getOwner());
    std::optional<size_t> own = entryOf(result);
    if (!own || lifetimes[*own].first != step)
      return;
    SmallVector<Value> roots = llvm::map_to_vector(tensorsUsedBy(result.getOwner()), rootOf);
    for (Value root : roots) {
      std::optional<size_t> dying = entryOf(root);
      if (!dying || dying == own || lifetimes[*dying].last != step ||
          lifetimes[*dying].bytes != lifetimes[*own].bytes)
        continue;
      auto isSafe = [&](Value other) {
        return entryOf(other) != dying ||
               mayOverwrite(result, placeOf(result), other, placeOf(other));
      };
      if (!llvm::all_of(roots, isSafe))
        continue;
      lifetimes[*dying].last = lifetimes[*own].last;
      lifetimes[*own] = {0, step, step};
      entries[placeOf(result).getIndex()] = *dying;
      return;
    }
  }

  void applyLayout(Operation *op, const ArenaLayout &layout) {
    if (!op->hasAttr(placesAttrName))
      return;
    SmallVector<Attribute> places;
    SmallVector<int64_t> starts;
    bool isPiece = false;
    for (Value result : op->getResults()) {
      PlaceAttr place = placeOf(result);
      std::optional<size_t> entry = entryOf(result);
      starts.push_back(entry ? layout.offsets[*entry] : 0);
      isPiece |= entry && place.getOffset() != 0;
      if (entry)
        place = PlaceAttr::get(op->getContext(), MemorySpace::Arena, 0,
                               layout.offsets[*entry] + place.getOffset(), place.getStrides());
      places.push_back(place);
    }
    op->setAttr(placesAttrName, ArrayAttr::get(op->getContext(), places));
    if (isPiece)
      op->setAttr(bufferStartsAttrName, DenseI64ArrayAttr::get(op->getContext(), starts));
  }

  int64_t now = 0;
  llvm::DenseMap<Operation *, int64_t> steps;
  /// By the buffer's number; buffers that overwrite each other share an entry.
  llvm::DenseMap<int64_t, size_t> entries;
  std::vector<Lifetime> lifetimes;
};

} // namespace

void planArena(func::FuncOp model) { ArenaPlanner().run(model); }

} // namespace castnn

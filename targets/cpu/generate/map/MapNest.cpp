#include "targets/cpu/generate/map/MapNest.h"

#include "compiler/emit/AffineIndex.h"
#include "compiler/generate/Pointer.h"
#include "compiler/memory/Placement.h"
#include "compiler/rewrite/Digits.h"
#include "targets/cpu/generate/Strides.h"

using namespace mlir;

namespace castnn::cpu {

MapNest::MapNest(graph::MapOp op)
    : op(op), loops(graph::boxOf(op)), coordinates(domainIndices(op.getType().getShape())) {}

std::optional<MapNest> MapNest::byDigits() const {
  if (!loops.isFull() || graph::sizesOf(op))
    return std::nullopt;
  Shape shape = loops.shape();
  for (const Access &access : accesses(domainIndices(shape))) {
    if (!access.plainRead || access.offset.countDivisions() == 0)
      continue;
    Digits split = digitsOf(access.offset, shape);
    if (!split.isLinear)
      continue;
    DomainChange change = changeDomain(shape, split.digits);
    MapNest refined = *this;
    refined.loops = Box(change.shape);
    refined.coordinates = at(change.oldIndices);
    return refined;
  }
  return std::nullopt;
}

MapNest MapNest::withLoopMoved(int64_t from, int64_t end) const {
  MapNest moved = *this;
  moved.loops = loops.slice(0, from) + loops.slice(from + 1, end) + loops.slice(from, from + 1) +
                loops.slice(end, loops.rank());
  Indices counters = domainIndices(moved.loops.shape());
  std::rotate(counters.begin() + from, counters.begin() + end - 1, counters.begin() + end);
  moved.coordinates = at(counters);
  return moved;
}

graph::MapOp MapNest::copyBody() {
  auto twin = cast<graph::MapOp>(body().getParentOp()->clone());
  copy = std::make_shared<OwningOpRef<graph::MapOp>>(twin);
  return twin;
}

Indices MapNest::resultAt(ArrayRef<Index> counters) const {
  Indices indices = at(counters);
  indices.resize(graph::MapOp(op).getType().getRank());
  return indices;
}

Index MapNest::resultOffset(ArrayRef<Index> counters) const {
  return addressOf(op->getResult(0), resultAt(counters)).offset;
}

/// The address of a gather, with a variable of its own for each index that is computed.
static Index gatherOffset(graph::GatherOp gather, ArrayRef<Index> indices) {
  Indices at;
  unsigned id = Lanes::variable;
  for (auto [value, size] :
       llvm::zip_equal(gather.getIndices(), graph::shapeOf(gather.getTensor()))) {
    auto coordinate = value.getDefiningOp<graph::IndexOp>();
    at.push_back(coordinate ? indices[coordinate.getDim()] : Index::variable(++id, 0, size - 1));
  }
  return addressOf(gather.getTensor(), at).offset;
}

SmallVector<MapNest::Access> MapNest::accesses(ArrayRef<Index> counters) const {
  Indices indices = at(counters);
  SmallVector<Access> found;
  body().walk([&](Operation *inner) {
    if (auto coordinate = dyn_cast<graph::IndexOp>(inner)) {
      if (!llvm::all_of(inner->getUsers(), llvm::IsaPred<graph::GatherOp>))
        found.push_back({indices[coordinate.getDim()], nullptr, /*isCoordinate=*/true});
    } else if (!isa<graph::GatherOp, graph::ReadOp>(inner) ||
               graph::typeOf(inner->getOperand(0)).getNumElements() == 0) {
      return;
    } else if (auto gather = dyn_cast<graph::GatherOp>(inner)) {
      found.push_back({gatherOffset(gather, indices), nullptr});
    } else {
      auto read = cast<graph::ReadOp>(inner);
      Indices source = applyMap(read.getMap(), indices);
      bool isPlain = !read.getPadding() && read->getParentRegion() == &body();
      found.push_back({addressOf(read.getTensor(), source).offset, isPlain ? read : nullptr});
      for (auto [index, size] : llvm::zip_equal(source, graph::shapeOf(read.getTensor())))
        if (read.getPadding() && !isInside(index, size))
          found.push_back({index, nullptr});
    }
  });
  return found;
}

Indices MapNest::countersWith(int64_t begin, int64_t end, const Index &position) const {
  Indices counters = domainIndices(loops.shape());
  llvm::copy(delinearize(position, loops.slice(begin, end).shape()), counters.begin() + begin);
  return counters;
}

int64_t MapNest::firstMergeable(int64_t begin, int64_t end) const {
  auto id = static_cast<unsigned>(loops.rank());
  auto isLinear = [&](const Access &access) { return access.offset.strideOf(id).has_value(); };
  int64_t first = end - static_cast<int64_t>(gaplessDims(loops.slice(begin, end)));
  for (; first + 1 < end; ++first) {
    Index position = Index::variable(id, 0, product(loops.slice(first, end).shape()) - 1);
    Indices counters = countersWith(first, end, position);
    if (resultOffset(counters).strideOf(id) && llvm::all_of(accesses(counters), isLinear))
      break;
  }
  return first;
}

} // namespace castnn::cpu

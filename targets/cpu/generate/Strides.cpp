#include "targets/cpu/generate/Strides.h"

#include "compiler/emit/AffineIndex.h"
#include "compiler/generate/ScalarRegion.h"
#include "compiler/memory/Placement.h"

using namespace mlir;

namespace castnn::cpu {

/// Whether `indices` keep every access of `region` a multiple of variable `id`.
static bool isLinear(Region &region, ArrayRef<Index> indices, unsigned id) {
  auto linear = [&](const Index &index) { return index.strideOf(id).has_value(); };
  WalkResult result = region.walk([&](Operation *op) {
    bool holds = true;
    if (auto coordinate = dyn_cast<graph::IndexOp>(op))
      holds = linear(indices[coordinate.getDim()]);
    if (auto read = dyn_cast<graph::ReadOp>(op)) {
      Indices at = applyMap(read.getMap(), indices);
      holds = linear(addressOf(read.getTensor(), at).offset) &&
              (!read.getPadding() || llvm::all_of(at, linear));
    }
    return holds ? WalkResult::advance() : WalkResult::interrupt();
  });
  return !result.wasInterrupted();
}

size_t mergeableDims(Region &region, size_t end, size_t most, Value result) {
  SmallVector<int64_t> domain = graph::domainOf(region);
  auto merged = static_cast<unsigned>(domain.size());
  for (size_t count = most; count > 1; --count) {
    ArrayRef<int64_t> sizes = ArrayRef(domain).slice(end - count, count);
    Indices indices = domainIndices(domain);
    llvm::copy(delinearize(Index::variable(merged, 0, product(sizes) - 1), sizes),
               &indices[end - count]);
    if (isLinear(region, indices, merged) &&
        (!result || addressOf(result, indices).offset.strideOf(merged)))
      return count;
  }
  return std::min<size_t>(most, 1);
}

size_t gaplessDims(const Box &box) {
  int64_t count = box.rank();
  while (count > 1 && !box.takeBack(count).isPrefix())
    --count;
  return count;
}

bool isContiguousAlong(Region &region, size_t dim) {
  SmallVector<int64_t> domain = graph::domainOf(region);
  Indices indices = domainIndices(domain);
  indices[dim] = Lanes::full(domain[dim]).index();
  WalkResult result = region.walk([&](graph::ReadOp read) {
    Index offset = addressOf(read.getTensor(), applyMap(read.getMap(), indices)).offset;
    std::optional<int64_t> stride = offset.strideOf(Lanes::variable);
    return stride == 0 || stride == 1 ? WalkResult::advance() : WalkResult::interrupt();
  });
  return domain[dim] > 1 && !result.wasInterrupted() && canVectorize(region, indices);
}

} // namespace castnn::cpu

#include "compiler/import/operators/IndexTargets.h"

#include "compiler/import/operators/RangedOperands.h"

namespace castnn::onnx {

Expected<int64_t> elementsAxis(Node &node, const Tensor &x, const Tensor &indices) {
  int64_t axis = TRY(node.axis("axis", 0, x.rank()));
  TRY(expectRank(indices, "the indices", x.rank()));
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    if (dim == axis)
      continue;
    SizeExpr margin = x.size(dim).expr() - indices.size(dim).expr();
    if (margin.max() < 0)
      return makeError("the indices {0} reach past the data {1}", indices.str(), x.str());
    node.requireMargin(margin, "the indices reach past the data");
  }
  return axis;
}

/// Position `at` of the indices along an axis that they share with the data, whose bound there may
/// be smaller.
static Index sharedPosition(ElementBuilder &b, const Index &at, const Size &inIndices,
                            const Size &inData) {
  return inIndices.bound <= inData.bound ? at : clampedIndex(b, b.value(at), inData);
}

Indices elementTarget(ElementBuilder &b, const Tensor &x, const Tensor &indices, int64_t axis,
                      ArrayRef<Index> at) {
  Val matters = indices.isBounded() ? indices.sizes().cover(b, at) : Val();
  Indices target;
  for (int64_t dim = 0; dim < x.rank(); ++dim)
    target.push_back(dim == axis
                         ? checkedIndex(b, indices.read(b, at), x.sizes()[dim], matters)
                         : sharedPosition(b, at[dim], indices.sizes()[dim], x.sizes()[dim]));
  return target;
}

Expected<Tuples> Tuples::of(Node &node, const Tensor &x, const Tensor &indices, int64_t batch) {
  auto isShared = [&](int64_t dim) {
    return node.unify(x.size(dim), indices.size(dim)).has_value();
  };
  if (batch >= indices.rank() || indices.sizes().back().extent ||
      batch + indices.dim(-1) > x.rank() || !llvm::all_of(llvm::seq(batch), isShared))
    return makeError("the indices {0} do not suit the data {1}", indices.str(), x.str());
  return Tuples{x, indices, batch, indices.sizes().slice(0, indices.rank() - 1),
                x.sizes().slice(batch + indices.dim(-1))};
}

Indices Tuples::target(ElementBuilder &b, ArrayRef<Index> at) const {
  Val matters = count.isBounded() ? count.cover(b, at) : Val();
  Indices result;
  for (int64_t dim = 0; dim < batch; ++dim)
    result.push_back(sharedPosition(b, at[dim], count[dim], x.sizes()[dim]));
  for (int64_t part = 0; part < indices.dim(-1); ++part) {
    Val given = indices.read(b, joined(at, Index(part)));
    result.push_back(checkedIndex(b, given, x.sizes()[batch + part], matters));
  }
  return result;
}

} // namespace castnn::onnx

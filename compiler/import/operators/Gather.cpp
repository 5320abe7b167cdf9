// Operators that read and write at indices from a tensor. One out of range fails the run.
#include "compiler/import/operators/Gather.h"

#include "compiler/import/operators/IndexTargets.h"
#include "compiler/import/operators/KeyBuffers.h"
#include "compiler/import/operators/Positions.h"
#include "compiler/import/operators/RangedOperands.h"
#include "compiler/import/operators/Scatter.h"

namespace castnn::onnx {
namespace {

/// The axes of Gather's result: those of the data, with the indices' in place of `axis`.
struct GatherAxes {
  Sizes sizes(const Tensor &x) const {
    return x.sizes().slice(0, axis) + indices.sizes() + x.sizes().slice(axis + 1);
  }
  /// For a place in the result: its place in the indices, and in the data if `index` is there.
  ArrayRef<Index> inIndices(ArrayRef<Index> at) const { return at.slice(axis, indices.rank()); }
  Indices inData(ArrayRef<Index> at, const Index &index) const {
    return inserted(joined(at.take_front(axis), at.drop_front(axis + indices.rank())), axis, index);
  }

  int64_t axis;
  Tensor indices;
};

} // namespace

Expected<Tensor> gatherAtRunTime(TensorBuilder &builder, const Tensor &x, int64_t axis,
                                 const Tensor &indices) {
  GatherAxes axes{axis, indices};
  Sizes sizes = axes.sizes(x);
  TRY(checkShape(sizes.bounds()));
  return builder.map(x.dtype, sizes, [&](ElementBuilder &b) {
    ArrayRef<Index> own = axes.inIndices(b.indices());
    Val matters = indices.isBounded() ? indices.sizes().cover(b, own) : Val();
    Index index = checkedIndex(b, indices.read(b, own), x.sizes()[axis], matters);
    return x.read(b, axes.inData(b.indices(), index));
  });
}

Expected<Tensor> lookUpRows(TensorBuilder &builder, const Tensor &table, StringRef role,
                            const Tensor &ids, const Sizes &sizes) {
  TRY(expectRank(table, role, 2));
  Tensor entries = TRY(builder.conform(table, role, {table.size(0), sizes[2]}));
  TRY(checkConstantRange(builder, ids, "an index into " + role.str(), table.dim(0) - 1));
  TRY(checkShape(sizes.bounds()));
  Tensor rows = TRY(builder.broadcastTo(ids, sizes.slice(0, 2)));
  return builder.map(table.dtype, sizes, [&](ElementBuilder &b) {
    Val matters = rows.isBounded() ? rows.sizes().cover(b, b.indices()) : Val();
    Index row = checkedPosition(b, rows.read(b, {b.index(0), b.index(1)}), table.size(0), matters);
    return entries.read(b, {row, b.index(2)});
  });
}

namespace {

/// Checks constant indices now, or before a run. Along a static axis, counts them from the front.
Expected<Shape> constantIndices(Node &node, size_t operand, const Size &size) {
  Shape indices = TRY(node.knownIntegers(operand));
  int64_t needed = 0;
  for (int64_t &index : indices) {
    if (index < -size.bound || index >= size.bound)
      return makeError("index {0} is out of range for a size of {1}", index,
                       size.expr().range().str());
    needed = std::max(needed, index < 0 ? -index : index + 1);
    index += index < 0 && !size.extent ? size.bound : 0;
  }
  node.requireMargin(size.expr() - needed, "an index is out of range");
  return indices;
}

/// The difference between neighbours, if it is the same for all.
std::optional<int64_t> commonStep(ArrayRef<int64_t> values) {
  int64_t step = values.size() > 1 ? values[1] - values[0] : 0;
  for (size_t next = 2; next < values.size(); ++next)
    if (values[next] - values[next - 1] != step)
      return std::nullopt;
  return step;
}

Expected<Results> gather(Node &node) {
  Tensor x = node.input(0);
  Tensor indices = node.input(1);
  int64_t axis = TRY(node.axis("axis", 0, x.rank()));
  Size length = x.sizes()[axis];
  // Looking at constant indices spares a guard, and often the kernel, but is not worth much time.
  constexpr int64_t maxInspected = 1 << 16;
  if (indices.elementCount() > maxInspected || !node.isConstant(indices))
    return gatherAtRunTime(node, x, axis, indices);

  GatherAxes axes{axis, indices};
  Sizes sizes = axes.sizes(x);
  TRY(checkShape(sizes.bounds()));
  Shape known = TRY(constantIndices(node, 1, length));
  bool countsFromEnd = llvm::any_of(known, [](int64_t index) { return index < 0; });
  if (std::optional<int64_t> step = commonStep(known); step && !countsFromEnd)
    return node.view(x, sizes, [&](ArrayRef<Index> at) {
      return axes.inData(at, linearize(axes.inIndices(at), indices.shape()) * *step + known[0]);
    });
  Tensor checked = node.integerConstant(DType::Int32, indices.shape(), known);
  return node.map(x.dtype, sizes, [&](ElementBuilder &b) {
    Val given = checked.read(b, axes.inIndices(b.indices()));
    if (countsFromEnd) {
      Val fromEnd = given + sizeAs(b, length.expr(), given.type());
      given = select(given < 0, fromEnd, given);
    }
    Index index = length.extent ? clampedIndex(b, given, length) : toIndex(b, given, length.bound);
    return x.read(b, axes.inData(b.indices(), index));
  });
}

Expected<Results> gatherElements(Node &node) {
  Tensor x = node.input(0);
  Tensor indices = node.input(1);
  int64_t axis = TRY(elementsAxis(node, x, indices));
  return node.map(x.dtype, indices.sizes(), [&](ElementBuilder &b) {
    return x.read(b, elementTarget(b, x, indices, axis, b.indices()));
  });
}

Expected<Results> gatherND(Node &node) {
  Tensor x = node.input(0);
  Tuples tuples = TRY(Tuples::of(node, x, node.input(1), TRY(node.size("batch_dims", 0, 0))));
  Sizes sizes = tuples.count + tuples.item;
  TRY(checkShape(sizes.bounds()));
  return node.map(x.dtype, sizes, [&](ElementBuilder &b) {
    ArrayRef<Index> at = b.indices();
    return x.read(b, joined(tuples.target(b, at.take_front(tuples.count.size())),
                            at.drop_front(tuples.count.size())));
  });
}

Expected<Results> tensorScatter(Node &node) {
  Tensor cache = node.input(0);
  Tensor updates = node.input(1);
  int64_t axis = TRY(node.axis("axis", -2, cache.rank()));
  bool wraps = TRY(node.choice("mode", {"linear", "circular"})) == "circular";
  TRY(expectRank(updates, "the update", cache.rank()));
  Sizes sizes = cache.sizes();
  Size capacity = std::exchange(sizes[axis], updates.size(axis));
  SizeExpr spare = capacity.expr() - sizes[axis].expr();
  if (spare.max() < 0)
    return makeError("the update {0} is longer than the cache {1}", updates.str(), cache.str());
  node.requireMargin(spare, "the update is longer than the cache");
  updates = TRY(node.conform(updates, "the update", sizes));
  Tensor starts = node.input(2) ? node.input(2) : node.fill(DType::Int64, {cache.size(0)}, 0);
  starts = TRY(node.conform(starts, "the write indices", {cache.size(0)}));
  Size lastStart = wraps ? Size(INT64_MAX) : node.sizeOf(spare);
  starts = TRY(checkedLengths(node, starts, "a write index", lastStart));
  return scatterRows(node, cache, axis, updates, [&](ElementBuilder &b) {
    Val start = starts.read(b, b.index(0));
    Val step = toInt64(b, b.index(axis));
    Val period = sizeAs(b, max(capacity.expr(), 1), step.type());
    Val position = wraps ? (start % period + step) % period : start + step;
    return checkedIndex(b, position, capacity);
  });
}

Expected<Results> reverseSequence(Node &node) {
  Tensor x = node.input(0);
  Tensor lengths = node.input(1);
  TRY(expectRankAtLeast(x, "the input", 2));
  int64_t time = TRY(node.axis("time_axis", 0, 2));
  if (node.integer("batch_axis", 1) != 1 - time)
    return makeError("'time_axis' and 'batch_axis' must be 0 and 1, in either order");
  lengths = TRY(node.conform(lengths, "the lengths", {x.size(1 - time)}));
  lengths = TRY(checkedLengths(node, lengths, "a length", x.size(time)));
  return node.map(x.dtype, x.sizes(), [&](ElementBuilder &b) {
    Val length = lengths.read(b, b.index(1 - time));
    if (lengths.isBounded()) // it may be junk
      length = min(length, x.dim(time));
    Val step = toInt64(b, b.index(time));
    Val mirrored = length - 1 - step;
    // With a bound of 1 the index would be a constant, and the lengths' check unused.
    Index source =
        toIndex(b, select(step < length, mirrored, step), x.dim(time) < 2 ? Size(2) : x.size(time));
    return x.read(b, replaced(b.indices(), time, source));
  });
}

constexpr Operator operators[] = {
    {"Gather", 1, "Ti", "axis", gather},
    {"GatherElements", 11, "Ti", "axis", gatherElements},
    {"GatherND", 11, "Ti", "batch_dims", gatherND},
    {"ReverseSequence", 10, "Ti", "batch_axis time_axis", reverseSequence},
    {"Scatter", 9, "TiT", "axis", scatterElements},
    {"ScatterElements", 11, "TiT", "axis reduction", scatterElements},
    {"ScatterND", 11, "TiT", "reduction", scatterND},
    {"TensorScatter", 24, "TT|i", "axis mode", tensorScatter},
};

} // namespace

ArrayRef<Operator> gatherOperators() { return operators; }

} // namespace castnn::onnx

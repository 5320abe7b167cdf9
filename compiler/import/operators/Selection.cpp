// Operators that pick elements by their values. The data decides how many most of them give.
#include "compiler/import/operators/Heap.h"
#include "compiler/import/operators/RangedOperands.h"
#include "compiler/import/operators/TopK.h"

namespace castnn::onnx {
namespace {

/// The rows of `x` along `axis` that the vector `positions`, all in range, names.
Tensor take(Node &node, const Tensor &x, int64_t axis, const Tensor &positions) {
  Sizes sizes = x.sizes();
  sizes[axis] = positions.sizes()[0];
  return node.map(x.dtype, sizes, [&](ElementBuilder &b) {
    Index row = clampedIndex(b, positions.read(b, b.index(axis)), x.size(axis));
    return x.read(b, replaced(b.indices(), axis, row));
  });
}

/// The row-major positions, within its bounds, of the elements of `x` that are not zero.
Expected<Tensor> nonZeroPositions(Node &node, const Tensor &x) {
  int64_t total = x.elementCount();
  if (total == 0)
    return node.fill(DType::Int64, {0}, 0);
  Tensors found = node.routine(
      DType::Int64, {Sizes{total}, Sizes()}, {}, [&](ElementBuilder &b, ArrayRef<Buffer> out) {
        auto visit = [&](const Indices &at, const Vals &count) {
          Val counts = x.read(b, at) != 0;
          // Storing each position spares a branch; the next overwrites one that does not count.
          Index next = toIndex(b, count[0], total);
          out[0].store(b, next, toInt64(b, linearize(at, x.shape())));
          return Vals{count[0] + convert(counts, count[0].type())};
        };
        Indices lengths;
        for (const Size &size : x.sizes())
          lengths.push_back(size.index(b));
        out[1].store(b, {}, b.loopNest("element", lengths, {toInt64(b, 0)}, visit)[0]);
      });
  auto count = [&](ElementBuilder &b) { return found[1].read(b); };
  return node.prefix(found[0], {TRY(node.computeSize(count, productOf(x.sizes().exprs())))});
}

/// Whether `x` is constant but for its symbolic sizes, and has no zero. Old exporters write a Range
/// as the NonZero of so many ones.
Expected<bool> isNeverZero(Node &node, const Tensor &x) {
  Tensor whole{x.value, x.dtype};
  if (!x.isBounded() || !node.isConstant(whole))
    return false;
  Tensor zeros = node.reduce(DType::Int64, {}, graph::Combiner::Sum, x.shape(), [&](auto &b) {
    return castElement(whole.read(b, b.indices()) == 0, DType::Int64);
  });
  return TRY(node.evaluate(zeros)).integerAt(0) == 0;
}

Tensor allPositions(Node &node, const Tensor &x) {
  Tensor positions = node.map(DType::Int64, x.sizes(), [&](ElementBuilder &b) {
    return toInt64(b, linearize(b.indices(), x.shape()));
  });
  return node.reshape(positions, {node.count(x.sizes())});
}

Expected<Results> nonZero(Node &node) {
  Tensor x = node.input(0);
  TRY(checkShape({x.rank(), x.elementCount()}));
  Tensor positions =
      TRY(isNeverZero(node, x)) ? allPositions(node, x) : TRY(nonZeroPositions(node, x));
  return node.map(DType::Int64, Sizes{x.rank()} + positions.sizes(), [&](ElementBuilder &b) {
    Indices at =
        delinearize(clampedIndex(b, positions.read(b, b.index(1)), x.elementCount()), x.shape());
    Val coordinate = toInt64(b, at[0]);
    for (int64_t axis = 1; axis < x.rank(); ++axis) {
      Val isEarlier = b.less(b.index(0), axis);
      coordinate = select(isEarlier, coordinate, toInt64(b, at[axis]));
    }
    return coordinate;
  });
}

/// Without an `axis`, Compress and Unique work on the flattened input.
Expected<int64_t> axisOrFlatten(Node &node, Tensor &x) {
  if (!node.has("axis"))
    x = node.reshape(x, {node.count(x.sizes())});
  return node.axis("axis", 0, x.rank());
}

Expected<Results> compress(Node &node) {
  Tensor x = node.input(0);
  Tensor condition = node.input(1);
  int64_t axis = TRY(axisOrFlatten(node, x));
  TRY(expectRank(condition, "the condition", 1));
  Size length = x.sizes()[axis];
  Tensor keeps = node.map(DType::Bool, {length}, [&](ElementBuilder &b) {
    Val isSet = condition.read(b, b.indices(), b.boolean(false));
    return isSet & condition.sizes().cover(b, b.indices());
  });
  return take(node, x, axis, TRY(nonZeroPositions(node, keeps)));
}

Expected<Results> topK(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = TRY(node.axis("axis", -1, x.rank()));
  Size length = x.sizes()[axis];
  TRY(node.scalar(1)); // checks that it is one number
  Size k =
      node.input(1) ? TRY(node.givenSizes(1, length.bound))[0] : TRY(node.requiredSize("k", 0));
  if (k.bound < 0 || k.bound > length.bound)
    return makeError("k is {0}, but axis {1} of {2} has {3}", k.bound, axis, x.str(), length.bound);
  node.requireMargin(length.expr() - k.expr(), "k is larger than the axis");
  Sizes sizes = x.sizes();
  sizes[axis] = k;
  int64_t last = x.rank() - 1;
  Tensor positions =
      topPositions(node, node.moveAxis(x, axis, last), k, node.flag("largest", true));
  Tensor indices = node.moveAxis(positions, last, axis);
  Tensor values = node.map(x.dtype, sizes, [&](ElementBuilder &b) {
    Val item = indices.read(b);
    Index source = sizes.isBounded() ? clampedIndex(b, item, length) : toIndex(b, item, length);
    return x.read(b, replaced(b.indices(), axis, source));
  });
  return Results{values, indices};
}

/// Whether row `lhs` of a matrix is less than row `rhs`, and whether it is greater.
Vals compareRows(ElementBuilder &b, const Tensor &rows, Val lhs, Val rhs) {
  Index first = toIndex(b, lhs, rows.size(0));
  Index second = toIndex(b, rhs, rows.size(0));
  Vals undecided(2, b.boolean(false));
  return b.loop(
      {"column", 0, rows.size(1).index(b)}, undecided, [&](const Index &column, const Vals &so) {
        Val left = rows.read(b, {first, column});
        Val right = rows.read(b, {second, column});
        Val isOpen = ~(so[0] | so[1]);
        return Vals{so[0] | (isOpen & isLess(left, right)), so[1] | (isOpen & isLess(right, left))};
      });
}

/// Gives the numbers of the rows in rising order, and for each row the first that equals it.
Tensors sortRows(Node &node, const Tensor &rows) {
  Size length = rows.sizes()[0];
  Tensors zeros(2, node.fill(DType::Int64, {length}, 0));
  return node.routine(zeros, {}, [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    Heap order(b, out[0], Index(0), 0, length, [&](Val lhs, Val rhs) {
      Vals comparison = compareRows(b, rows, lhs, rhs);
      Val mayTie = ~comparison[1];
      return comparison[0] | (mayTie & (lhs < rhs));
    });
    Val count = length.read(b);
    Val zero = count.like(0);
    countUp(b, "row", zero, count, length.bound, [&](Val row) { order.set(row, row); });
    order.arrange(count);
    order.sort(count);
    countUp(b, "place", zero, count, length.bound, {order.get(zero)}, [&](Val place, auto &run) {
      Val row = order.get(place);
      Val leader = select(compareRows(b, rows, run[0], row)[0], row, run[0]);
      out[1].store(b, toIndex(b, row, length.bound), leader);
      return Vals{leader};
    });
  });
}

Expected<Results> unique(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = TRY(axisOrFlatten(node, x));
  Tensor moved = node.moveAxis(x, axis, 0);
  Size length = moved.sizes()[0];
  Tensors zeros(3, node.fill(DType::Int64, {length}, 0));
  if (length.bound == 0)
    return Results{x, zeros[0], zeros[0], zeros[0]};
  Tensors sorted =
      sortRows(node, node.reshape(moved, {length, node.count(moved.sizes().slice(1))}));

  enum : uint8_t { Firsts, Inverse, Counts, Total };
  zeros.push_back(node.fill(DType::Int64, {}, 0));
  Tensors groups = node.routine(zeros, {}, [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    auto at = [&](Val position) { return toIndex(b, position, length); };
    // In either order, the first row of a group comes before its others.
    auto visit = [&](Val place, const Vals &total) {
      Val row = node.flag("sorted", true) ? sorted[0].read(b, at(place)) : place;
      Val leader = sorted[1].read(b, at(row));
      Val isNew = leader == row;
      Val group = select(isNew, total[0], out[Inverse].load(b, at(leader)));
      Index slot = at(group);
      out[Inverse].store(b, at(row), group);
      out[Firsts].store(b, slot, leader);
      out[Counts].store(b, slot, out[Counts].load(b, slot) + 1);
      return Vals{total[0] + convert(isNew, group.type())};
    };
    Val zero = toInt64(b, 0);
    out[Total].store(b, {},
                     countUp(b, "place", zero, length.read(b), length.bound, {zero}, visit)[0]);
  });
  auto total = [&](ElementBuilder &b) { return groups[Total].read(b); };
  Sizes distinct = {TRY(node.computeSize(total, length.expr()))};
  Tensor firsts = node.prefix(groups[Firsts], distinct);
  return Results{take(node, x, axis, firsts), firsts, groups[Inverse],
                 node.prefix(groups[Counts], distinct)};
}

constexpr Operator operators[] = {
    {"Compress", 9, "TB", "axis", compress},
    {"NonZero", 9, "T", "", nonZero},
    {"TopK", 1, "N|i", "axis k largest sorted", topK},
    {"Unique", 11, "T", "axis sorted", unique},
};

} // namespace

ArrayRef<Operator> selectionOperators() { return operators; }

} // namespace castnn::onnx

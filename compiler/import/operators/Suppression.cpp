// NonMaxSuppression: a routine chooses the boxes of each image and class, and another lists them.
#include "compiler/import/operators/Heap.h"
#include "compiler/import/operators/RangedOperands.h"

namespace castnn::onnx {
namespace {

struct Box {
  Val area() const {
    Val width = high[0] - low[0];
    return width * (high[1] - low[1]);
  }

  Vals low;
  Vals high;
};

/// The boxes as their two low coordinates, and then their two high ones.
Tensor cornersOf(Node &node, const Tensor &boxes) {
  return node.map(boxes.dtype, boxes.sizes(), [&](ElementBuilder &b) {
    Val first = boxes.read(b, replaced(b.indices(), 2, b.index(2) % 2));
    Val second = boxes.read(b, replaced(b.indices(), 2, b.index(2) % 2 + 2));
    bool isCentered = node.flag("center_point_box");
    Val low = isCentered ? first - second * 0.5 : min(first, second);
    Val high = isCentered ? first + second * 0.5 : max(first, second);
    return select(b.less(b.index(2), 2), low, high);
  });
}

Box readBox(ElementBuilder &b, const Tensor &corners, Val number) {
  Index row = toIndex(b, number, corners.size(1));
  Box box;
  for (int64_t axis : {0, 1}) {
    box.low.push_back(corners.read(b, {b.index(0), row, axis}));
    box.high.push_back(corners.read(b, {b.index(0), row, axis + 2}));
  }
  return box;
}

/// Whether the intersection over the union is above `threshold`.
Val overlapsMuch(const Box &lhs, const Box &rhs, Val threshold) {
  Box common;
  for (int axis : {0, 1}) {
    common.low.push_back(max(lhs.low[axis], rhs.low[axis]));
    common.high.push_back(max(min(lhs.high[axis], rhs.high[axis]), common.low[axis]));
  }
  Val shared = common.area();
  Val first = lhs.area();
  Val ratio = shared / (first + rhs.area() - shared);
  Val touches = shared > 0;
  return touches & (ratio > threshold);
}

/// The same, with no division for the many pairs that lie apart.
Val overlaps(ElementBuilder &b, const Box &lhs, const Box &rhs, Val threshold) {
  Val meets = b.boolean(true);
  for (int axis : {0, 1}) {
    meets = meets & (lhs.low[axis] < rhs.high[axis]);
    meets = meets & (rhs.low[axis] < lhs.high[axis]);
  }
  return b.branch(
      meets, [&] { return Vals{overlapsMuch(lhs, rhs, threshold)}; },
      [&] { return Vals{b.boolean(false)}; })[0];
}

struct Suppression {
  /// Leaves the chosen boxes first in the task's row of `order`, and gives their number.
  Val choose(ElementBuilder &b, const Buffer &order) const;

  Tensor corners;
  Tensor scores;
  /// Scalars; the last may be null.
  Tensor most;
  Tensor overlapThreshold;
  Tensor scoreThreshold;
  /// The number of boxes.
  Size room;
};

Val Suppression::choose(ElementBuilder &b, const Buffer &order) const {
  auto scoreOf = [&](Val box) {
    return scores.read(b, inserted(b.indices(), 2, toIndex(b, box, room)));
  };
  Heap heap(b, order, inserted(b.indices(), 2, 0), 2, room,
            [&](Val lhs, Val rhs) { return precedesByKey(lhs, rhs, scoreOf, /*falling=*/true); });
  Val zero = toInt64(b, 0);
  Val count = room.read(b);
  Val candidates =
      countUp(b, "box", zero, count, room.bound, {zero}, [&](Val box, const Vals &found) {
        heap.set(found[0], box);
        Val score = scoreOf(box);
        Val passes = scoreThreshold ? score > scoreThreshold.read(b) : b.boolean(true);
        return Vals{found[0] + convert(passes, zero.type())};
      })[0];
  heap.arrange(candidates);
  heap.sort(candidates);

  Val limit = castElement(most.read(b), DType::Int64);
  Val threshold = overlapThreshold.read(b);
  // Both loops carry a position and their result.
  auto below = [](Val lhs, Val lhsEnd, Val rhs) { return rhs & (lhs < lhsEnd); };
  auto consider = [&](const Vals &state) {
    Val kept = state[1];
    Val candidate = heap.get(state[0]);
    Box box = readBox(b, corners, candidate);
    Val survives = b.whileLoop(
        {zero, b.boolean(true)}, [&](const Vals &so) { return below(so[0], kept, so[1]); },
        [&](const Vals &so) {
          Box other = readBox(b, corners, heap.get(so[0]));
          return Vals{so[0] + 1, ~overlaps(b, box, other, threshold)};
        })[1];
    heap.set(kept, candidate);
    return Vals{state[0] + 1, kept + convert(survives, kept.type())};
  };
  return b.whileLoop(
      {zero, zero},
      [&](const Vals &state) { return below(state[0], candidates, state[1] < limit); },
      consider)[1];
}

/// The rows of (image, class, box) for the first `counts` boxes in each row of `order`.
Expected<Tensor> listChosen(Node &node, const Tensor &order, const Tensor &counts,
                            const SizeExpr &most) {
  Tensor sum = node.reduceAxes(counts, {0, 1}, false, graph::Combiner::Sum);
  Size total = TRY(node.computeSize([&](ElementBuilder &b) { return sum.read(b); }, most));
  if (total == 0)
    return node.fill(DType::Int64, {0, 3}, 0);
  auto list = [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    Val zero = toInt64(b, 0);
    Indices groups = {counts.size(0).index(b), counts.size(1).index(b)};
    b.loopNest("group", groups, {zero}, [&](const Indices &group, const Vals &written) {
      Val count = counts.read(b, group);
      countUp(b, "box", zero, count, order.dim(2), [&](Val place) {
        Index row = toIndex(b, written[0] + place, total.bound);
        Vals columns = {toInt64(b, group[0]), toInt64(b, group[1]),
                        order.read(b, inserted(group, 2, toIndex(b, place, order.size(2))))};
        for (int64_t column = 0; column < 3; ++column)
          out[0].store(b, {row, column}, columns[column]);
      });
      return Vals{written[0] + count};
    });
  };
  return node.routine(node.fill(DType::Int64, {total, 3}, 0), {}, list)[0];
}

Expected<Results> nonMaxSuppression(Node &node) {
  Tensor boxes = node.input(0);
  Tensor scores = node.input(1);
  TRY(expectRank(boxes, "the boxes", 3));
  TRY(expectRank(scores, "the scores", 3));
  Size room = scores.size(2);
  boxes = TRY(node.conform(boxes, "the boxes", {scores.size(0), room, 4}));
  auto scalarOrZero = [&](size_t index, DType dtype) -> Expected<Tensor> {
    return node.input(index) ? node.scalar(index) : node.fill(dtype, {}, 0);
  };
  Suppression job{cornersOf(node, boxes), scores};
  job.most = TRY(scalarOrZero(2, DType::Int64));
  job.overlapThreshold = TRY(scalarOrZero(3, boxes.dtype));
  job.scoreThreshold = TRY(node.scalar(4));
  job.room = room;

  Sizes groups = scores.sizes().slice(0, 2);
  int64_t each = std::clamp<int64_t>(TRY(node.ranges(job.most))[0].max, 0, room.bound);
  SizeExpr most = productOf(groups.exprs()) * min(room.expr(), each);
  if (most.max() == 0)
    return node.fill(DType::Int64, {0, 3}, 0);
  Tensors chosen = node.routine(
      DType::Int64, {groups + Sizes{room}, groups}, groups,
      [&](auto &b, ArrayRef<Buffer> out) { out[1].store(b, b.indices(), job.choose(b, out[0])); });
  return listChosen(node, chosen[0], chosen[1], most);
}

constexpr Operator operators[] = {
    {"NonMaxSuppression", 10, "FF|iFF", "center_point_box", nonMaxSuppression},
};

} // namespace

ArrayRef<Operator> suppressionOperators() { return operators; }

} // namespace castnn::onnx

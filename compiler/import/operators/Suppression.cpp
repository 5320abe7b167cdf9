// NonMaxSuppression: a routine chooses the boxes of each image and class, and another lists them.
#include "compiler/import/operators/Candidates.h"
#include "compiler/import/operators/RangedOperands.h"

namespace castnn::onnx {
namespace {

/// The chosen boxes are held in chunks of so many, each coordinate by itself. A chunk is tested
/// with no branch, so the C++ compiler can use vectors.
constexpr int64_t chunkLength = 16;

struct Box {
  Val area() const {
    Val width = high[0] - low[0];
    return width * (high[1] - low[1]);
  }

  Vals low;
  Vals high;
};

Box readBox(ElementBuilder &b, const Tensor &boxes, Val number, bool isCentered) {
  Index row = toIndex(b, number, boxes.size(1));
  Box box;
  for (int64_t axis : {0, 1}) {
    Val first = boxes.read(b, {b.index(0), row, axis});
    Val second = boxes.read(b, {b.index(0), row, axis + 2});
    box.low.push_back(isCentered ? first - second * 0.5 : min(first, second));
    box.high.push_back(isCentered ? first + second * 0.5 : max(first, second));
  }
  return box;
}

/// 1 if the intersection over the union is above `threshold`, else 0. A box with a NaN meets none.
Val overlaps(const Box &lhs, const Box &rhs, Val threshold) {
  Val result = threshold.builder().integer(1, threshold.builder().ir().getI32Type());
  auto require = [&](Val holds) { result = result & convert(holds, result.type()); };
  Box common;
  for (int axis : {0, 1}) {
    common.low.push_back(select(lhs.low[axis] > rhs.low[axis], lhs.low[axis], rhs.low[axis]));
    common.high.push_back(select(lhs.high[axis] < rhs.high[axis], lhs.high[axis], rhs.high[axis]));
    require(common.low[axis] < common.high[axis]);
  }
  Val shared = common.area();
  Val first = lhs.area();
  require(shared > 0);
  require(shared / (first + rhs.area() - shared) > threshold);
  return result;
}

/// The boxes that a task has chosen, in a buffer of chunks x 4 x `chunkLength` for each.
class ChosenBoxes {
public:
  ChosenBoxes(ElementBuilder &b, const Buffer &corners, int64_t chunks)
      : b(b), corners(corners), chunks(chunks) {}

  /// Whether none of the `count` boxes overlaps `box` by more than `threshold`.
  Val admit(const Box &box, Val count, Val threshold) {
    auto isOpen = [&](const Vals &state) { return (state[1] == 0) & (state[0] < count); };
    auto testChunk = [&](const Vals &state) {
      Index chunk = toIndex(b, state[0].asUnsigned() / chunkLength, chunks);
      auto test = [&](const Index &place, const Vals &found) {
        Box other;
        for (int64_t axis : {0, 1}) {
          other.low.push_back(corners.load(b, at(chunk, axis, place)));
          other.high.push_back(corners.load(b, at(chunk, axis + 2, place)));
        }
        return Vals{found[0] | overlaps(box, other, threshold)};
      };
      return Vals{state[0] + chunkLength,
                  b.loop({"chosen", 0, chunkLength}, {state[1].like(0)}, test)[0]};
    };
    return b.whileLoop({count.like(0), b.integer(0, b.ir().getI32Type())}, isOpen, testChunk)[1] ==
           0;
  }

  /// Puts `box` after the `count` boxes. The rest of a chunk holds empty ones.
  void add(const Box &box, Val count) {
    Index position = toIndex(b, count, chunks * chunkLength);
    Index chunk = position / chunkLength;
    b.when(b.value(position % chunkLength) == 0, [&] {
      b.loopNest("empty", {4, chunkLength}, {}, [&](const Indices &place, const Vals &) {
        corners.store(b, at(chunk, place[0], place[1]), box.low[0].like(0));
        return Vals();
      });
    });
    for (int64_t axis : {0, 1}) {
      corners.store(b, at(chunk, axis, position % chunkLength), box.low[axis]);
      corners.store(b, at(chunk, axis + 2, position % chunkLength), box.high[axis]);
    }
  }

private:
  Indices at(const Index &chunk, const Index &coordinate, const Index &place) const {
    return joined(b.indices(), {chunk, coordinate, place});
  }

  ElementBuilder &b;
  Buffer corners;
  int64_t chunks;
};

struct Suppression {
  /// Gives the chosen boxes of each image and class, first in a row of `each`, and their number.
  Expected<std::pair<Tensor, Tensor>> choose(Node &node, int64_t each) const;

  Tensor boxes;
  Candidates::Source source;
  /// Scalars.
  Tensor most;
  Tensor overlapThreshold;
};

Expected<std::pair<Tensor, Tensor>> Suppression::choose(Node &node, int64_t each) const {
  enum : uint8_t { Order, Counts, Queue, Corners };
  Sizes groups = source.scores.sizes().slice(0, 2);
  int64_t chunks = ceilDiv(each, chunkLength);
  auto typeOf = [&](DType dtype, const Sizes &own) -> mlir::Type {
    return mlir::RankedTensorType::get((groups + own).bounds(), node.typeOf(dtype));
  };
  TRY(checkShape((groups + Sizes{chunks, 4, chunkLength}).bounds()));
  llvm::SmallVector<mlir::Type> types = {typeOf(DType::Int64, {each}), typeOf(DType::Int64, {}),
                                         typeOf(DType::Int64, {source.blocks()}),
                                         typeOf(boxes.dtype, {chunks, 4, chunkLength})};
  auto body = [&](ElementBuilder &b, mlir::ValueRange out) {
    Candidates candidates(b, source, {out[Queue], DType::Int64});
    ChosenBoxes chosen(b, {out[Corners], boxes.dtype}, chunks);
    Val limit = castElement(most.read(b), DType::Int64);
    Val threshold = overlapThreshold.read(b);
    // The loop carries the length of the queue, and the number of chosen boxes.
    auto proceeds = [&](const Vals &state) { return (state[0] > 0) & (state[1] < limit); };
    auto consider = [&](const Vals &state) {
      auto [number, queued] = candidates.take(state[0]);
      Val count = state[1];
      Box box = readBox(b, boxes, number, node.flag("center_point_box"));
      Val survives = chosen.admit(box, count, threshold);
      b.store(number, out[Order], joined(b.indices(), toIndex(b, count, each)));
      b.when(survives, [&] { chosen.add(box, count); });
      return Vals{queued, count + convert(survives, count.type())};
    };
    Val count = b.whileLoop({candidates.collect(), limit.like(0)}, proceeds, consider)[1];
    b.store(count, out[Counts], b.indices());
  };
  mlir::ResultRange results = node.graph().routine(types, {}, groups.bounds(), body);
  withSizes(results[Order], graph::varyingSizes(node.ir().getContext(), groups.exprs()));
  return std::pair(Tensor{results[Order], DType::Int64}.withSizes(groups + Sizes{each}),
                   Tensor{results[Counts], DType::Int64}.withSizes(groups));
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
  Suppression job{boxes};
  job.most = TRY(scalarOrZero(2, DType::Int64));
  job.overlapThreshold = TRY(scalarOrZero(3, boxes.dtype));
  Tensor scoreThreshold = TRY(node.scalar(4));

  Sizes groups = scores.sizes().slice(0, 2);
  int64_t each = std::clamp<int64_t>(TRY(node.ranges(job.most))[0].max, 0, room.bound);
  SizeExpr most = productOf(groups.exprs()) * min(room.expr(), each);
  if (most.max() == 0)
    return node.fill(DType::Int64, {0, 3}, 0);
  job.source = Candidates::prepare(node, scores, scoreThreshold);
  auto [order, counts] = TRY(job.choose(node, each));
  return listChosen(node, order, counts, most);
}

constexpr Operator operators[] = {
    {"NonMaxSuppression", 10, "FF|iFF", "center_point_box", nonMaxSuppression},
};

} // namespace

ArrayRef<Operator> suppressionOperators() { return operators; }

} // namespace castnn::onnx

#include "compiler/import/operators/Candidates.h"

#include "compiler/import/operators/TopK.h"

namespace castnn::onnx {

constexpr int64_t blockLength = 32;

int64_t Candidates::Source::blocks() const { return ceilDiv(scores.dim(-1), blockLength); }

Candidates::Source Candidates::prepare(TensorBuilder &builder, const Tensor &scores,
                                       const Tensor &threshold) {
  if (!threshold || scores.dim(-1) < 2 * blockLength)
    return {scores, threshold};
  return {scores, threshold, extremesOfBlocks(builder, scores, blockLength, /*largest=*/true)};
}

Candidates::Candidates(ElementBuilder &b, const Source &source, const Buffer &queue)
    : b(b), source(source), room(source.scores.size(-1)),
      threshold(source.threshold ? source.threshold.read(b) : Val()),
      // A heap has its last item on top, so its order is the reverse.
      heap(b, queue, joined(b.indices(), Index(0)), std::ssize(b.indices()), source.blocks(),
           [this](Val lhs, Val rhs) {
             return precedesByKey(
                 rhs, lhs, [&](Val position) { return scoreAt(position); }, /*falling=*/true);
           }) {}

Val Candidates::scoreAt(Val position) {
  return source.scores.read(b, joined(b.indices(), toIndex(b, position, room)));
}

Val Candidates::bestOf(Val block, Val last) {
  // No NaN passes a threshold.
  auto less = [&](Val lhs, Val rhs) { return threshold ? lhs < rhs : isLess(lhs, rhs); };
  Val lastScore = last ? scoreAt(last) : Val();
  auto visit = [&](Val position, const Vals &best) {
    Val score = scoreAt(position);
    // The best score starts at the threshold.
    Val isBetter = less(best[1], score);
    if (!threshold)
      isBetter = isBetter | (best[0] < 0);
    auto improve = [&] {
      if (!last)
        return Vals{position, score};
      Val isLower = less(score, lastScore);
      Val mayTie = ~less(lastScore, score);
      Val remains = isLower | (mayTie & (position > last));
      return Vals{select(remains, position, best[0]), select(remains, score, best[1])};
    };
    // Few scores are better, so a branch is faster than a chain of selects.
    return b.branch(isBetter, improve, [&] { return best; });
  };
  Val begin = block * blockLength;
  Val end = min(begin + blockLength, room.read(b));
  Vals none = {block.like(-1), threshold ? threshold : b.integer(0, source.scores.elementType())};
  return countUp(b, "box", begin, end, room.bound, none, visit)[0];
}

Val Candidates::collect() {
  auto mayPass = [&](Val block) {
    if (!source.maxima)
      return b.boolean(true);
    Size whole = source.maxima.size(-1);
    Val nearest = max(min(block, whole.read(b) - 1), 0);
    Val largest = source.maxima.read(b, joined(b.indices(), toIndex(b, nearest, whole)));
    Val isPartial = block >= whole.read(b);
    return isPartial | ~(largest <= threshold);
  };
  auto visit = [&](Val block, const Vals &length) {
    auto enter = [&] {
      Val best = bestOf(block, {});
      heap.set(length[0], best);
      return Vals{length[0] + convert(best >= 0, best.type())};
    };
    return b.branch(mayPass(block), enter, [&] { return length; });
  };
  Val zero = toInt64(b, 0);
  Val blocks = (room.read(b) + (blockLength - 1)) / blockLength;
  Val length = countUp(b, "block", zero, blocks, source.blocks(), {zero}, visit)[0];
  heap.arrange(length);
  return length;
}

std::pair<Val, Val> Candidates::take(Val length) {
  Val top = heap.get(length.like(0));
  Val next = bestOf(top / blockLength, top);
  Val isSpent = next < 0;
  Val successor = select(isSpent, heap.get(length - 1), next);
  length = length - convert(isSpent, length.type());
  b.when(length > 0, [&] { heap.offer(successor, length); });
  return {top, length};
}

} // namespace castnn::onnx

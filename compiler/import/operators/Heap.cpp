// The steps of heap sort, as IR.
#include "compiler/import/operators/Heap.h"

namespace castnn::onnx {

Val isLess(Val lhs, Val rhs) {
  Val below = lhs < rhs;
  if (!lhs.isFloat())
    return below;
  Val isNumber = lhs == lhs;
  return below | (isNumber & (rhs != rhs));
}

Val precedesByKey(Val lhs, Val rhs, function_ref<Val(Val)> keyOf, bool falling) {
  Val first = keyOf(lhs);
  Val second = keyOf(rhs);
  if (falling)
    std::swap(first, second);
  Val wins = isLess(first, second);
  Val mayTie = ~isLess(second, first);
  return wins | (mayTie & (lhs < rhs));
}

Vals countUp(ElementBuilder &b, StringRef name, Val begin, Val end, int64_t bound,
             const Vals &initial, function_ref<Vals(Val, const Vals &)> body) {
  return b.loop({name, toIndex(b, begin, bound + 1), toIndex(b, end, bound + 1)}, initial,
                [&](const Index &counter, const Vals &carried) {
                  return body(toInt64(b, counter), carried);
                });
}

void countUp(ElementBuilder &b, StringRef name, Val begin, Val end, int64_t bound,
             function_ref<void(Val)> body) {
  countUp(b, name, begin, end, bound, {}, [&](Val counter, const Vals &) {
    body(counter);
    return Vals();
  });
}

Val Heap::get(Val position) {
  return buffer.load(b, replaced(at, axis, toIndex(b, position, capacity)));
}

void Heap::set(Val position, Val item) {
  buffer.store(b, replaced(at, axis, toIndex(b, position, capacity)), item);
}

void Heap::sink(Val position, Val count) {
  Val item = get(position);
  auto hasChild = [&](const Vals &place) { return place[0] * 2 + 1 < count; };
  b.whileLoop({position}, hasChild, [&](const Vals &place) {
    Val left = place[0] * 2 + 1;
    Val right = min(left + 1, count - 1);
    Val leftItem = get(left);
    Val rightItem = get(right);
    // A sum, since C compilers make a choice a branch, which no predictor could follow.
    Val child = left + convert(precedes(leftItem, rightItem), left.type());
    Val childItem = get(child);
    Val sinks = precedes(item, childItem);
    b.when(sinks, [&] {
      set(place[0], childItem);
      set(child, item);
    });
    return Vals{select(sinks, child, count)};
  });
}

void Heap::arrange(Val count) {
  Val parents = count >> 1;
  countUp(b, "parent", count.like(0), parents, capacity.bound,
          [&](Val done) { sink(parents - 1 - done, count); });
}

void Heap::offer(Val item, Val count) {
  Val top = count.like(0);
  b.when(precedes(item, get(top)), [&] {
    set(top, item);
    sink(top, count);
  });
}

void Heap::sort(Val count) {
  Val top = count.like(0);
  countUp(b, "sorted", count.like(1), count, capacity.bound, [&](Val done) {
    Val end = count - done;
    Val last = get(top);
    set(top, get(end));
    set(end, last);
    sink(top, end);
  });
}

} // namespace castnn::onnx

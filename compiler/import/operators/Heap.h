// Builds heap sort into a routine: n log n at worst, with no memory beyond what it sorts.
#pragma once

#include "compiler/import/Operator.h"

namespace castnn::onnx {

/// Orders `i64` items that lie along one axis of a buffer. All positions and counts are `i64`.
class Heap {
public:
  /// Whether one item goes before another; of two that differ, one must.
  using Precedes = std::function<Val(Val, Val)>;

  /// The items are at `at`, with any index at `axis`, where there is room for `capacity`.
  Heap(ElementBuilder &b, const Buffer &buffer, ArrayRef<Index> at, int64_t axis,
       const Size &capacity, Precedes precedes)
      : b(b), buffer(buffer), at(at), axis(axis), capacity(capacity),
        precedes(std::move(precedes)) {}

  Val get(Val position);
  void set(Val position, Val item);

  /// Makes a heap of the first `count` items, with the one that goes last on top.
  void arrange(Val count);
  /// Lets `item` replace the top of such a heap, which is not empty, if it goes before that.
  void offer(Val item, Val count);
  /// Turns such a heap into a sorted list.
  void sort(Val count);

private:
  void sink(Val position, Val count);

  ElementBuilder &b;
  Buffer buffer;
  Indices at;
  int64_t axis;
  Size capacity;
  Precedes precedes;
};

/// An order of elements in which NaN is the greatest.
Val isLess(Val lhs, Val rhs);
/// Orders two items by their keys, rising or falling, and equal keys by the items themselves.
Val precedesByKey(Val lhs, Val rhs, function_ref<Val(Val)> keyOf, bool falling);

/// A loop over the `i64` values from `begin` up to `end`, both between 0 and `bound`.
Vals countUp(ElementBuilder &b, StringRef name, Val begin, Val end, int64_t bound,
             const Vals &initial, function_ref<Vals(Val, const Vals &)> body);
void countUp(ElementBuilder &b, StringRef name, Val begin, Val end, int64_t bound,
             function_ref<void(Val)> body);

} // namespace castnn::onnx

// Hands out the positions of a row's scores in falling order, and sorts no more than is taken.
#pragma once

#include "compiler/import/operators/Heap.h"

namespace castnn::onnx {

/// Works in a routine with a task for each row. A heap holds the best remaining position of each
/// block of the row. NaN counts as the largest, and equal scores keep their order.
class Candidates {
public:
  struct Source {
    /// The room that a row's heap needs.
    int64_t blocks() const;

    Tensor scores;
    /// A scalar that a score must exceed, or null.
    Tensor threshold;
    /// The maximum of each whole block, or null.
    Tensor maxima;
  };
  static Source prepare(TensorBuilder &builder, const Tensor &scores, const Tensor &threshold);

  Candidates(ElementBuilder &b, const Source &source, const Buffer &queue);

  /// Fills the heap, and gives its length.
  Val collect();
  /// Gives the next position, and the new length of the heap, which must not be empty.
  std::pair<Val, Val> take(Val length);

private:
  Val scoreAt(Val position);
  /// The best position of `block` among those that go after `last`, if that is given; else -1.
  Val bestOf(Val block, Val last);

  ElementBuilder &b;
  const Source &source;
  Size room;
  Val threshold;
  Heap heap;
};

} // namespace castnn::onnx

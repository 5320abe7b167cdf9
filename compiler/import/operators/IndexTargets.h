// Where the indices of a gather or a scatter point. One out of range fails the run.
#pragma once

#include "compiler/import/Operator.h"

namespace castnn::onnx {

/// Checks the operands of GatherElements or ScatterElements, and gives the axis.
Expected<int64_t> elementsAxis(Node &node, const Tensor &x, const Tensor &indices);
/// Where in `x` the element of `indices` at `at` points.
Indices elementTarget(ElementBuilder &b, const Tensor &x, const Tensor &indices, int64_t axis,
                      ArrayRef<Index> at);

/// The last axis of `indices` holds coordinates in `x`, which follow `batch` shared axes.
struct Tuples {
  static Expected<Tuples> of(Node &node, const Tensor &x, const Tensor &indices, int64_t batch);

  /// The leading indices in `x` that tuple `at` gives.
  Indices target(ElementBuilder &b, ArrayRef<Index> at) const;

  Tensor x;
  Tensor indices;
  int64_t batch;
  /// How many tuples there are, and the sizes of what each points at.
  Sizes count;
  Sizes item;
};

} // namespace castnn::onnx

// Checks positions and lengths that come from a tensor. Unlike Gather's indices, they do not count
// from the end, so a negative one is out of range.
#pragma once

#include "compiler/import/tensors/TensorBuilder.h"

namespace castnn::onnx {

/// Fails if `integers` are constant and one is below 0 or above `most`. The error calls it `role`.
Error checkConstantRange(TensorBuilder &builder, const Tensor &integers, StringRef role,
                         int64_t most);

/// An integer as an index. One out of range gives 0, and fails the run unless `matters` is false.
Index checkedPosition(ElementBuilder &b, Val integer, const Size &size, Val matters = {});

/// `lengths` as `int64`. One that is below 0 or above `most` is refused, or else fails the run.
/// Null stays null.
Expected<Tensor> checkedLengths(TensorBuilder &builder, const Tensor &lengths, StringRef role,
                                const Size &most);

} // namespace castnn::onnx

// Sequences whose length, or whose position, only a run knows.
#pragma once

#include "compiler/import/tensors/Datum.h"
#include "compiler/import/tensors/TensorBuilder.h"

namespace castnn::onnx {

/// Joins tensors of one shape along a new axis.
Expected<Tensor> stack(TensorBuilder &builder, ArrayRef<Tensor> parts, int64_t axis);

/// The one axis along which `items` differ in size, if there is one. Fails if there are more.
Expected<std::optional<int64_t>> raggedAxisOf(ArrayRef<Tensor> items);

/// All of `sequence`, which is not empty. Unless it starts with packed items, whose form it then
/// keeps, `raggedAxis` says where its items may differ.
Expected<PackedItems> pack(TensorBuilder &builder, const Sequence &sequence,
                           std::optional<int64_t> raggedAxis);

/// `x` cut along `axis` by a vector of `lengths` whose number varies, or is too large for a symbol
/// each. A run fails unless they add up.
PackedItems splitByLengths(TensorBuilder &builder, const Tensor &x, int64_t axis,
                           const Tensor &lengths);

/// The item at an integer scalar, which counts from the end if it is negative.
Expected<Tensor> itemAt(TensorBuilder &builder, const PackedItems &items, const Tensor &position);

/// The items along a new first axis. Fails if their sizes may differ.
Expected<Tensor> stackOf(TensorBuilder &builder, const PackedItems &items);

} // namespace castnn::onnx

// Cuts a tensor along an axis, for Slice, Split and the operators that contain them.
#pragma once

#include "compiler/import/Operator.h"

namespace castnn::onnx {

/// The steps of `stride`, which is positive, that it takes to cover `distance`.
Val stepsOver(Val distance, Val stride);
/// The same for a `step` of either sign. A run fails if it is 0.
Val stepsEitherWay(ElementBuilder &b, Val distance, Val step);

/// `TensorBuilder::slice` from a position that may vary, which takes a gather in place of a view.
Tensor sliceFrom(TensorBuilder &builder, const Tensor &x, int64_t axis, const SizeExpr &first,
                 const Size &count, int64_t step = 1);

/// Fails unless `lengths` add up to the size of `axis`.
Expected<Tensors> splitAxis(TensorBuilder &builder, const Tensor &x, int64_t axis,
                            ArrayRef<int64_t> lengths);
/// The same for lengths that may vary; a run then checks their sum.
Expected<Tensors> splitRangedAxis(TensorBuilder &builder, const Tensor &x, int64_t axis,
                                  const Sizes &lengths);

} // namespace castnn::onnx

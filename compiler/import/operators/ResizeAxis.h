// Resizes a tensor along one axis: with a view, or by picking or blending the sources in a table.
#pragma once

#include "compiler/import/operators/ResizeTables.h"

namespace castnn::onnx {

/// Whether few elements follow each position of `axis`, so that a pass along it cannot read whole
/// vectors.
bool hasShortRuns(const Tensor &x, int64_t axis);

/// The type in which elements of `dtype` are weighed and added.
DType blendedType(DType dtype);

/// `x` has elements, which are floats unless the mode is "nearest".
Expected<Tensor> resampleAxis(Node &node, const ResizeMethod &method, const Tensor &x, int64_t axis,
                              const RangedAxis &resized);

} // namespace castnn::onnx

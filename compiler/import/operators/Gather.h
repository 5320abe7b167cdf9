// The gathers that other operators contain. An index out of range fails the run.
#pragma once

#include "compiler/import/Operator.h"

namespace castnn::onnx {

/// ONNX's Gather, with each index checked by the run.
Expected<Tensor> gatherAtRunTime(TensorBuilder &builder, const Tensor &x, int64_t axis,
                                 const Tensor &indices);

/// The rows of `table` that `ids` name, as a tensor of `sizes`: batch x length x width. No id may
/// be negative. Errors call the table `role`.
Expected<Tensor> lookUpRows(TensorBuilder &builder, const Tensor &table, StringRef role,
                            const Tensor &ids, const Sizes &sizes);

} // namespace castnn::onnx

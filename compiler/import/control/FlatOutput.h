// An output that a caller gets as a vector of elements: one whose rank varies, or whose elements
// share bytes.
#pragma once

#include "compiler/import/tensors/Datum.h"
#include "compiler/import/tensors/TensorBuilder.h"

namespace castnn::onnx {

struct FlatOutput {
  Tensor elements;
  /// For the greatest rank.
  SizeExprs sizes;
  /// A bit for each axis that a run's output lacks, whose size is then 1.
  SizeExpr absentAxes;
};

/// `output` is a tensor, or a fork of them.
Expected<FlatOutput> flattenOutput(TensorBuilder &builder, const Datum &output);

} // namespace castnn::onnx

// Builds a `graph.if`, for ONNX's If and for operands that are forks.
#pragma once

#include "compiler/import/tensors/Datum.h"
#include "compiler/import/tensors/TensorBuilder.h"

namespace castnn::onnx {

/// Builds the side for which the condition has the given value.
using SideBuilder = function_ref<Expected<Results>(bool)>;

/// Builds only one side if the bool scalar `flag` is decided. Results whose sizes differ between
/// the sides get sizes that vary, and those whose ranks or lengths differ become forks.
Expected<Results> buildBranch(TensorBuilder &builder, const Tensor &flag, SideBuilder build);

/// The same for a fork's condition. If one side cannot be built, the model is not valid there, and
/// a run that would take it gets a status.
Expected<Results> buildCases(TensorBuilder &builder, const SizeExpr &condition, SideBuilder build);

/// `datum`, or the side of it that is decided.
Datum decidedSide(const TensorBuilder &builder, const Datum &datum);

/// A bool scalar.
Tensor flagOf(TensorBuilder &builder, const SizeExpr &condition);

} // namespace castnn::onnx

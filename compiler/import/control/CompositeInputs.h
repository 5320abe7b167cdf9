// Puts the model's sequence and optional inputs together from their parts.
#pragma once

#include "compiler/import/onnx/Inputs.h"
#include "compiler/import/tensors/Datum.h"
#include "compiler/import/tensors/TensorBuilder.h"

#include "llvm/ADT/StringMap.h"

namespace castnn::onnx {

/// `values` has a tensor for each of `inputs`. The parts among them give way to their composites.
Error assembleComposites(BuildState &state, ArrayRef<Input> inputs, llvm::StringMap<Datum> &values);

} // namespace castnn::onnx

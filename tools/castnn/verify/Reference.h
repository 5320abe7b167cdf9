// Runs a model in the compiler's own evaluator: as imported, with no fusion and no generated code.
#pragma once

#include "compiler/import/Import.h"
#include "compiler/import/onnx/TensorData.h"

namespace castnn::cli {

/// `inputs` are those of the compiled model, in order.
llvm::Expected<std::vector<onnx::TensorData>>
evaluateModel(llvm::StringRef path, const ImportOptions &options,
              llvm::ArrayRef<onnx::TensorData> inputs);

} // namespace castnn::cli

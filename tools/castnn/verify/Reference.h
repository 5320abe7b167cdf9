// Runs a model in the compiler's own evaluator: as imported, with no fusion and no generated code.
#pragma once

#include "compiler/import/Import.h"
#include "compiler/import/onnx/TensorData.h"

namespace castnn::cli {

/// By name, as a manifest spells it.
using NamedTensors = std::map<std::string, onnx::TensorData>;
llvm::Expected<onnx::TensorData> inputNamed(const NamedTensors &inputs, llvm::StringRef name);

/// `inputs` may hold more than the model needs. With `droppedBits`, each float that an
/// operation reads or computes loses that many of its last bits (one, if it has only 16), which
/// shows what rounding can do to the outputs. Equal values stay equal, and small whole numbers
/// exact.
llvm::Expected<std::vector<onnx::TensorData>> evaluateModel(llvm::StringRef path,
                                                            const ImportOptions &options,
                                                            const NamedTensors &inputs,
                                                            unsigned droppedBits = 0);

} // namespace castnn::cli

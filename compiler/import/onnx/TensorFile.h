// Tensors in NumPy's `.npy` and ONNX's `.pb` files. Free of MLIR.
#pragma once

#include "compiler/import/onnx/TensorData.h"

namespace castnn::onnx {

/// Tells the two formats apart by their contents. An error names the file.
llvm::Expected<TensorData> readTensorFile(llvm::StringRef path);
llvm::Expected<TensorData> parseNpy(const Bytes &file);

/// The contents of a `.npy` file; fails for a type that NumPy lacks.
llvm::Expected<std::string> encodeNpy(const TensorData &tensor);

} // namespace castnn::onnx

// ONNX Runtime's highest level of optimisation stores images and weights in blocks of channels
// (NCHWc). A block has 16 channels if the saving machine has AVX-512 and else 8, and the file does
// not say which.
#pragma once

#include "compiler/import/onnx/Model.h"

namespace castnn::onnx {

constexpr llvm::StringLiteral blockAttribute = "_block";

/// Finds the size of a block, and gives it to each NCHWc node as `blockAttribute`. Afterwards no
/// node depends on how a blocked image is ordered in memory. `path` is the model's.
llvm::Error resolveBlockedLayout(Model &model, llvm::StringRef path,
                                 llvm::function_ref<void(std::string)> remark);

} // namespace castnn::onnx

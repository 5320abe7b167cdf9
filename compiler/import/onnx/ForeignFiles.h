// Names the files that people have in place of a model or a tensor. Free of MLIR.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace castnn::onnx {

/// Replaces a reader's `failure` with what the file is, if that shows. A few first bytes prove too
/// little to refuse a file that has not been tried.
llvm::Error explainUnreadModel(llvm::StringRef contents, bool wasReadAsText, llvm::Error failure);
llvm::Error explainUnreadTensor(llvm::StringRef contents, llvm::Error failure);

} // namespace castnn::onnx

// Refuses inputs whose sizes are unknown, with options that can be pasted to give them.
#pragma once

#include "compiler/import/onnx/ImportOptions.h"
#include "compiler/import/onnx/Model.h"

namespace castnn::onnx {

using NamedSizes = std::map<std::string, SizeExpr>;

/// Exporters also write "?" for no name.
inline bool isNamed(const Dimension &dim) { return !dim.symbol.empty() && dim.symbol != "?"; }

bool declaresZero(const ValueInfo &info);

/// Such as "[batch, 3, ?]".
std::string declaredShape(const ValueInfo &info);

/// A range that is small enough to compile, for each of that many axes of one input.
SizeRange exampleRange(int64_t axes);

/// One message for all `inputs`, whose shapes no option gives, so that one more try is enough.
llvm::Error refuseUnknownSizes(llvm::ArrayRef<const ValueInfo *> inputs, const NamedSizes &known,
                               const ImportOptions &options);

} // namespace castnn::onnx

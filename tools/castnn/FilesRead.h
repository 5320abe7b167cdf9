// The files that a command reads, which build tools must watch and castnn must not overwrite.
#pragma once

#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace castnn {
struct CompileOptions;
} // namespace castnn

namespace castnn::cli {

/// The absolute paths of the files whose contents decide the bundle, the model first.
llvm::Expected<std::vector<std::string>> filesRead(const CompileOptions &options);

/// Fails if `path` cannot be written or is a part of the model, so that a slip on the command line
/// costs neither the model nor the time of the work. An empty path is no file, and passes.
llvm::Error checkOutputFile(llvm::StringRef path, const CompileOptions &options);

} // namespace castnn::cli

// The files that a command reads, which build tools must watch and castnn must not overwrite.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace castnn {
struct CompileOptions;
} // namespace castnn

namespace castnn::cli {

/// The absolute paths of the files whose contents decide the bundle, the model first.
llvm::Expected<std::vector<std::string>> filesRead(const CompileOptions &options);

/// Fails if `path` cannot be written, or leads to a file that the command reads: the model or the
/// bundle, a file that `options` name, or one of `inputs`. So a slip on the command line costs
/// neither data nor the time of the work. An empty path is no file, and passes.
llvm::Error checkOutputFile(llvm::StringRef path, const CompileOptions &options,
                            llvm::ArrayRef<std::string> inputs = {});

} // namespace castnn::cli

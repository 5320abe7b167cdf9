// The paths that users name, and the single files that the subcommands write.
#pragma once

#include "compiler/support/JsonFile.h"

namespace castnn::cli {

std::string absolutePath(const llvm::Twine &path);

/// Splits `NAME=FILE`. Both may hold a `=`, so the name ends at the last one that has a file after
/// it, or else at the last of all.
std::pair<llvm::StringRef, llvm::StringRef> splitNameAndFile(llvm::StringRef pair);

/// Replaces the file that `path` leads to at once, or leaves it as it was. A pipe, a device or one
/// of this process's own streams is just written to.
llvm::Error writeFile(const llvm::Twine &path, llvm::function_ref<void(llvm::raw_ostream &)> print);
llvm::Error writeJsonFile(const llvm::Twine &path, const llvm::json::Value &value);

/// Fails where `writeFile` would for a reason that shows beforehand, such as a missing folder.
llvm::Error checkWritable(llvm::StringRef path);

} // namespace castnn::cli

// Tells castnn's files in a folder from the user's.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace castnn {

/// Also true of a link that leads nowhere.
bool pathExists(const std::string &path);

/// The files in `folder` that must go when the bundle `bundleName` is replaced by one with
/// `newFiles`. Fails if one of those would overwrite a file that castnn did not write.
llvm::Expected<std::vector<std::string>> filesToReplace(const std::string &folder,
                                                        llvm::StringRef bundleName,
                                                        llvm::ArrayRef<std::string> newFiles);

} // namespace castnn

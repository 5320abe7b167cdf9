// The other ways in which people write castnn's words and shapes.
#pragma once

#include "llvm/Support/Error.h"

#include <string>
#include <vector>

namespace castnn::cli {

/// Such as `fp16` for `Float16`, or `arm-neon` for `AArch64`. A list of targets may stand for one
/// word.
std::string usualSpelling(llvm::StringRef word);

/// The text of each size in `1x3x8`, `1X3X8`, `1,3,8`, `[1, 3, 8]` and the like.
llvm::Expected<std::vector<std::string>> sizesOfShape(llvm::StringRef text);

} // namespace castnn::cli

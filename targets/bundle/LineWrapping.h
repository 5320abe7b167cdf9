// Breaks the long lines of generated C, C++ and OpenCL C, without changing what they mean.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>

namespace castnn {

/// Lines break at spaces, and within a string literal or a comment anywhere. `source` has no
/// raw strings, and no character literals but hexadecimal ones.
std::string wrapLongLines(llvm::StringRef source);

} // namespace castnn

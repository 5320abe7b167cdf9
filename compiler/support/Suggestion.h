// Guesses which name a mistyped one stands for.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace castnn {

/// "; did you mean 'X'?" if one of `known` is close to `name`, else nothing.
std::string suggestion(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> known);

} // namespace castnn

// Guesses which name a mistyped one stands for.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace castnn {

/// "; did you mean 'X'?" if one of `known` is close to `word`, else nothing.
std::string suggestion(llvm::StringRef word, llvm::ArrayRef<llvm::StringRef> known);

} // namespace castnn

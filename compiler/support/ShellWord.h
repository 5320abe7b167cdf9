// Quotes the options that messages suggest, so that they can be pasted.
#pragma once

#include "llvm/ADT/StringExtras.h"

#include <string>

namespace castnn {

/// `text` as a POSIX shell takes it for one word.
inline std::string shellWord(llvm::StringRef text) {
  auto isPlain = [](char c) {
    return llvm::isAlnum(c) || llvm::StringRef("_./:=-+,@").contains(c);
  };
  if (llvm::all_of(text, isPlain))
    return text.str();
  return "'" + llvm::join(llvm::split(text, '\''), "'\\''") + "'";
}

} // namespace castnn

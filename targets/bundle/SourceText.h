// Helps to print generated C, in which text from a model must stay text.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/raw_ostream.h"

#include <string>

namespace castnn {

/// A string literal, quotes included, that holds exactly these bytes.
std::string cStringLiteral(llvm::StringRef text);

/// One line of ASCII that cannot end, nest or continue a comment of either kind.
std::string cCommentText(llvm::StringRef text);

/// ASCII letters, digits and single inner underscores. May be empty or start with a digit.
std::string identifierPart(llvm::StringRef text);

/// As much of `text` as fits in `bytes`, without cutting a UTF-8 character in two.
llvm::StringRef firstCharacters(llvm::StringRef text, size_t bytes);

/// Replaces each `@key@` in `pattern` with its value, which is not searched in turn.
std::string fillIn(llvm::StringRef pattern,
                   llvm::ArrayRef<std::pair<llvm::StringRef, std::string>> values);

/// Prints a constant array, and returns how to refer to it: C++ has no empty arrays.
std::string printArray(llvm::raw_ostream &os, llvm::StringRef type, const llvm::Twine &name,
                       llvm::ArrayRef<std::string> rows);

} // namespace castnn

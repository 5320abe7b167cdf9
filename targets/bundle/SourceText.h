// Prints text from a model into generated C, where it must stay text.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>

namespace castnn {

/// A string literal, quotes included, that holds exactly these bytes.
std::string cStringLiteral(llvm::StringRef text);

/// One line of ASCII that cannot end, nest or continue a comment of either kind.
std::string cCommentText(llvm::StringRef text);

/// ASCII letters, digits and single inner underscores. May be empty or start with a digit.
std::string identifierPart(llvm::StringRef text);

} // namespace castnn

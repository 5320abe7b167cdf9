// A text file that the build put inside the program; see `castnn_embed_files` in CMake.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace castnn {

struct EmbeddedFile {
  llvm::StringLiteral name;
  llvm::StringLiteral text;
};

} // namespace castnn

// A promise on a `kernel.dot` of bytes.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace castnn::kernel {

/// The sum of each two neighbouring products fits 16 bits, so an instruction that saturates serves.
constexpr llvm::StringLiteral smallPairsAttrName = "small_pairs";

} // namespace castnn::kernel

// Weights that a device works out once from those in the bundle, and then keeps.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace castnn::kernel {

/// On a `kernel.weights`, which then points to so many bytes of the device's own. Those with the
/// same blob and size are the same memory. A launch that takes only weights fills it, and is
/// skipped once it has run.
constexpr llvm::StringLiteral derivedBytesAttrName = "kernel.derived_bytes";

} // namespace castnn::kernel

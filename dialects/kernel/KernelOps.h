// The kernel dialect; KernelOps.td describes its operations.
#pragma once

#include "dialects/graph/GraphOps.h"

#include "dialects/kernel/KernelDialect.h.inc"
#include "dialects/kernel/KernelEnums.h.inc"
#define GET_OP_CLASSES
#include "dialects/kernel/KernelOps.h.inc"

namespace castnn::kernel {

/// On a kernel's pointer argument: the kernel never writes through it.
constexpr llvm::StringLiteral readOnlyAttrName = "kernel.read_only";
/// On a `math.exp`: its operand is not positive, so it needs no care for overflow.
constexpr llvm::StringLiteral nonPositiveAttrName = "kernel.non_positive";

} // namespace castnn::kernel

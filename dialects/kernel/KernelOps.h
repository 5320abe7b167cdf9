// The kernel dialect; KernelOps.td describes its operations.
#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialects/kernel/KernelDialect.h.inc"
#include "dialects/kernel/KernelEnums.h.inc"
#define GET_OP_CLASSES
#include "dialects/kernel/KernelOps.h.inc"

namespace castnn::kernel {

/// On a kernel's pointer argument: the kernel never writes through it.
constexpr llvm::StringLiteral readOnlyAttrName = "kernel.read_only";
/// On a `kernel.dot` of bytes: the sum of each two neighbouring products fits 16 bits, so an
/// instruction that saturates serves.
constexpr llvm::StringLiteral smallPairsAttrName = "small_pairs";

} // namespace castnn::kernel

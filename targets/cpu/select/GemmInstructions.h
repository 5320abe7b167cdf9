// Chooses the multiply-add of a GEMM, and the optional instruction that may take its place.
#pragma once

#include "dialects/enums/Algorithm.h"
#include "targets/cpu/schedule/GemmSchedule.h"

#include "mlir/IR/Operation.h"

namespace castnn::cpu {

/// The algorithm by which a matmul or a convolution is one GEMM.
Algorithm gemmAlgorithmOf(mlir::Operation *op);

/// The one of `instructionsFor` that is likely the fastest for an int8 GEMM.
GemmInstruction chooseInt8Instruction(mlir::Operation *op, const InstructionSet &isa);

/// What can take the place of `base` in `gemm`, which computes `op`; null if nothing can.
const GemmInstruction *extensionFor(mlir::Operation *op, const GemmSchedule &gemm,
                                    const GemmInstruction &base, const InstructionSet &isa);

/// Whether `extension` would save time there.
bool extensionPays(const GemmInstruction &extension, const GemmShape &shape);

} // namespace castnn::cpu

// The microkernel for NEON's SMMLA and BFMMLA, which multiply two rows by two columns, of 64 bits
// each. The panels have 32 bits of a column side by side, as CPUs without the instructions need
// them, so a task first interleaves each two steps of a block in scratch.
#pragma once

#include "targets/cpu/generate/gemm/Gemm.h"

namespace castnn::cpu {

/// `multiplyBlocks` on the schedule's extension, whose step divides the innermost loop of the
/// depth. The rows are int8 for SMMLA, and floats for BFMMLA.
void multiplyBlocksOfMatrices(KernelBuilder &k, const InstructionSet &isa, GemmSchedule schedule,
                              const GemmTask &task, GemmOperands operands);

} // namespace castnn::cpu

// The microkernel for `--precision fp16` on NEON's FMLAL, which multiplies fp16 exactly and adds in
// fp32. It takes the weights as they are stored, and rounds the activations in registers.
#pragma once

#include "targets/cpu/generate/gemm/Microkernel.h"

#include <memory>

namespace castnn::cpu {

std::unique_ptr<Microkernel> fp16Microkernel(const GemmInstruction &instruction,
                                             const InstructionSet &isa);

} // namespace castnn::cpu

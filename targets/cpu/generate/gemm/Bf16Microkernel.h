// The microkernel for `--precision bf16`, on a target with a bf16 dot product such as `vdpbf16ps`.
#pragma once

#include "targets/cpu/generate/gemm/Microkernel.h"

#include <memory>

namespace castnn::cpu {

/// For an instruction of fp32 or bf16.
std::unique_ptr<Microkernel> floatMicrokernel(const GemmInstruction &instruction, int64_t lanes);

} // namespace castnn::cpu

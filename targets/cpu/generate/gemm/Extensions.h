// Runs a GEMM on an instruction that only some CPUs of the target have. The kernel keeps the loops
// of the usual instruction too, on the same packed weights, and asks the CPU which to run.
#pragma once

#include "targets/cpu/generate/gemm/BroadcastMicrokernel.h"
#include "targets/cpu/generate/gemm/Gemm.h"

namespace castnn::cpu {

/// Whether the CPU that runs the kernel has `extension`.
Val cpuHas(Builder &b, const GemmInstruction &extension);

/// Calls the function `name` of the target's header.
Val callIntrinsic(llvm::StringRef name, mlir::Type result, const Vals &arguments,
                  std::optional<int64_t> lane = std::nullopt);

/// `base` where the CPU lacks `extension`, which takes the same operands: AVX-VNNI.
std::unique_ptr<Microkernel> withExtension(const BroadcastMicrokernel &base,
                                           const GemmInstruction &extension);

/// `multiplyBlocks` for a schedule that has an extension.
void multiplyBlocksWithExtension(KernelBuilder &k, const InstructionSet &isa,
                                 const GemmSchedule &schedule, const GemmTask &task,
                                 const GemmOperands &operands);

} // namespace castnn::cpu

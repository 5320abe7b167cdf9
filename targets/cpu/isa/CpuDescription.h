// A CPU target is data: an architecture, features, instructions, and a header of intrinsics.
#pragma once

#include "targets/bundle/Architecture.h"
#include "targets/cpu/isa/InstructionSet.h"

#include <vector>

namespace castnn {

struct CpuDescription {
  llvm::StringRef name;
  /// Null if its code suits any.
  const Architecture *architecture = nullptr;
  /// What `create` checks, named as GCC's `target` attribute names it.
  std::vector<std::string> features;
  /// What it also checks if kernels convert fp16; empty if that takes nothing more.
  llvm::StringRef float16Feature;
  /// In `targets/cpu/intrinsics`, for kernels with vectors.
  llvm::StringRef header;
  /// Whether that header has `vb_quantize_pair`.
  bool quantizesPairs = false;
  /// Even in IEEE's mode. The header then has other code for `CASTNN_KEEP_DENORMALS`.
  bool vectorsFlushDenormals = false;
  InstructionSet isa;
};

/// The faster ones first. The last runs anywhere.
llvm::ArrayRef<CpuDescription> cpuTargets();
/// Null if there is none of that name.
const CpuDescription *findCpuTarget(llvm::StringRef name);

/// The first that this machine can run, without the instructions that it lacks or is slow at.
CpuDescription describeHostCpu();

} // namespace castnn

// A CPU target is data: an instruction set, and a header that spells its vector operations.
#pragma once

#include "compiler/select/InstructionSet.h"
#include "targets/Target.h"

namespace castnn {

struct CpuDescription {
  llvm::StringRef name;
  InstructionSet isa;
  /// The header that kernels with vectors include.
  llvm::StringRef header;
  /// What `create` checks, named as GCC's `target` attribute names it.
  std::vector<std::string> features;
  /// What it also checks if kernels convert float16s; empty if that takes nothing more.
  llvm::StringRef float16Feature;
};

CpuDescription describeAvx512();
CpuDescription describeAvx2();
CpuDescription describeNeon();
CpuDescription describeGeneric();

/// Fails if the tuning record that `options` name cannot be read.
llvm::Expected<std::unique_ptr<Target>> createCpuTarget(CpuDescription description,
                                                        const TargetOptions &options);

} // namespace castnn

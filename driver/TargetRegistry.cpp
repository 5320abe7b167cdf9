#include "driver/TargetRegistry.h"

#include "compiler/support/Errors.h"
#include "targets/cpu/CpuTarget.h"
#include "targets/opencl/OpenCLTarget.h"

#include "llvm/ADT/StringExtras.h"

namespace castnn {

std::vector<llvm::StringRef> targetNames() {
  std::vector<llvm::StringRef> names = {"native", "opencl"};
  for (const CpuDescription &cpu : cpuTargets())
    names.push_back(cpu.name);
  return names;
}

llvm::Expected<std::unique_ptr<Target>> createTarget(llvm::StringRef name,
                                                     const TargetOptions &options) {
  if (name == "native")
    return createCpuTarget(describeHostCpu(), options);
  if (name == "opencl")
    return opencl::createOpenCLTarget(options);
  if (const CpuDescription *cpu = findCpuTarget(name))
    return createCpuTarget(*cpu, options);
  return makeError("unknown target '{0}'; the targets are {1}", name,
                   llvm::join(targetNames(), ", "));
}

} // namespace castnn

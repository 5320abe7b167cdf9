// The list of targets.
#include "targets/Target.h"

#include "compiler/select/ConvSelection.h"
#include "targets/cpu/CpuTarget.h"
#include "targets/opencl/OpenCLTarget.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

namespace castnn {

static std::vector<CpuDescription> describeCpus() {
  return {describeAvx2(), describeAvx512(), describeNeon(), describeGeneric()};
}

static CpuDescription describeHost() {
  llvm::Triple host(llvm::sys::getProcessTriple());
  if (host.isAArch64())
    return describeNeon();
  llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  for (CpuDescription cpu : {describeAvx512(), describeAvx2()}) {
    // Intel's cores with AMX take twice as long over such a dot product as over its two FMAs.
    cpu.isa.hasBfloat16Dot &= features.lookup("avx512bf16") && !features.lookup("amx-bf16");
    if (host.isX86() &&
        llvm::all_of(cpu.features, [&](llvm::StringRef name) { return features.lookup(name); }))
      return cpu;
  }
  return describeGeneric();
}

std::vector<llvm::StringRef> targetNames() {
  std::vector<llvm::StringRef> names = {"native", "opencl"};
  for (const CpuDescription &cpu : describeCpus())
    names.push_back(cpu.name);
  return names;
}

llvm::Expected<std::unique_ptr<Target>> createTarget(llvm::StringRef name,
                                                     const TargetOptions &options) {
  if (!isValidConvRequest(options.convAlgorithm))
    return llvm::createStringError("unknown convolution algorithm '" + options.convAlgorithm + "'");
  if (name == "native")
    return createCpuTarget(describeHost(), options);
  if (name == "opencl")
    return opencl::createOpenCLTarget(options);
  for (const CpuDescription &cpu : describeCpus())
    if (name == cpu.name)
      return createCpuTarget(cpu, options);
  return llvm::createStringError("unknown target '" + name + "'; the targets are " +
                                 llvm::join(targetNames(), ", "));
}

} // namespace castnn

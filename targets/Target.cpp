// The list of targets.
#include "targets/Target.h"

#include "compiler/select/ConvSelection.h"
#include "targets/cpu/CpuTarget.h"
#include "targets/opencl/OpenCLTarget.h"

#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

namespace castnn {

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

llvm::Expected<std::unique_ptr<Target>> createTarget(llvm::StringRef name,
                                                     const TargetOptions &options) {
  if (!isValidConvRequest(options.convAlgorithm))
    return llvm::createStringError("unknown convolution algorithm '" + options.convAlgorithm + "'");
  if (name == "native")
    return createCpuTarget(describeHost(), options);
  if (name == "opencl")
    return opencl::createOpenCLTarget(options);
  std::string known = "native, opencl";
  for (const CpuDescription &cpu :
       {describeAvx512(), describeAvx2(), describeNeon(), describeGeneric()}) {
    if (name == cpu.name)
      return createCpuTarget(cpu, options);
    known += (", " + cpu.name).str();
  }
  return llvm::createStringError("unknown target '" + name + "'; the targets are " + known);
}

} // namespace castnn

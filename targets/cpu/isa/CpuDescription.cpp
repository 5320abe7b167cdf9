// The table of CPU targets.
#include "targets/cpu/isa/CpuDescription.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringMap.h"

namespace castnn {

using enum Element;

llvm::ArrayRef<CpuDescription> cpuTargets() {
  static const CpuDescription targets[] = {
      // A CPU with AMX runs `vdpbf16ps` more slowly than its two FMAs.
      {.name = "x86-amx",
       .architecture = &x86Architecture,
       .features = {"avx512f", "avx512dq", "avx512bw", "avx512vl", "avx2", "fma", "avx512bf16",
                    "amx-tile", "amx-int8", "amx-bf16"},
       .header = "castnn_amx_tiles.h",
       .isa = {.lanes = 16,
               .registers = 32,
               .tileVectors = 4,
               .instructions = {{.name = "vfmadd231ps", .lhs = F32},
                                {.name = "vpdpbusd",
                                 .lhs = U8,
                                 .depth = 4,
                                 .feature = "avx512vnni",
                                 .hasFallback = true}},
               .hasAmx = true,
               .privateCacheBytes = 1 << 20,
               .memoryBytesPerCycle = 6}},
      {.name = "x86-avx512",
       .architecture = &x86Architecture,
       .features = {"avx512f", "avx512dq", "avx512bw", "avx512vl", "avx2", "fma"},
       .header = "castnn_avx512_vectors.h",
       .isa = {.lanes = 16,
               .registers = 32,
               .tileVectors = 4,
               .instructions =
                   {{.name = "vfmadd231ps", .lhs = F32},
                    {.name = "vdpbf16ps", .lhs = BF16, .depth = 2, .feature = "avx512bf16"},
                    {.name = "vpdpbusd",
                     .lhs = U8,
                     .depth = 4,
                     .feature = "avx512vnni",
                     .hasFallback = true},
                    // For integer Winograd, at the speed of the extension that most CPUs have.
                    {.name = "vpmaddwd", .lhs = I16, .depth = 2}},
               .extensions = {{.name = "vpdpwssd",
                               .lhs = I16,
                               .depth = 2,
                               .feature = "avx512vnni",
                               .replaces = "vpmaddwd"}},
               .privateCacheBytes = 1 << 20,
               .memoryBytesPerCycle = 6}},
      {.name = "x86-avx2",
       .architecture = &x86Architecture,
       .features = {"avx2", "fma"},
       .float16Feature = "f16c",
       .header = "castnn_avx2_vectors.h",
       .quantizesPairs = true,
       .isa = {.lanes = 8,
               .instructions =
                   {{.name = "vfmadd231ps", .lhs = F32},
                    {.name = "vpmaddwd", .lhs = I16, .depth = 2, .cycles = 0.65, .temporaries = 1},
                    {.name = "vpmaddubsw",
                     .lhs = U8,
                     .depth = 4,
                     .has16BitProducts = true,
                     .cycles = 1}},
               .extensions = {{.name = "vpdpwssd",
                               .lhs = I16,
                               .depth = 2,
                               .feature = "avxvnni",
                               .replaces = "vpmaddwd"},
                              {.name = "vpdpbusd",
                               .lhs = U8,
                               .depth = 4,
                               .feature = "avxvnni",
                               .replaces = "vpmaddubsw"}},
               .prefetchesStreams = false}},
      {.name = "arm-neon",
       .architecture = &aarch64Architecture,
       .header = "castnn_neon_vectors.h",
       .isa = {.lanes = 4,
               .registers = 32,
               .tileVectors = 4,
               .instructions = {{.name = "fmla", .lhs = F32, .byLane = true},
                                {.name = "sdot",
                                 .lhs = I8,
                                 .depth = 4,
                                 .byLane = true,
                                 .feature = "dotprod",
                                 .hasFallback = true}},
               .extensions = {{.name = "smmla",
                               .lhs = I8,
                               .rows = 2,
                               .depth = 8,
                               .feature = "i8mm",
                               .replaces = "sdot"},
                              {.name = "bfmmla",
                               .lhs = BF16,
                               .rows = 2,
                               .depth = 4,
                               .feature = "bf16",
                               .replaces = "fmla"},
                              {.name = "fmlal",
                               .lhs = F16,
                               .byLane = true,
                               .feature = "fp16fml",
                               .replaces = "fmla"}},
               .sharedCacheBytes = 4 << 20,
               .sharedCacheBytesPerCycle = 8,
               .memoryBytesPerCycle = 4}},
      // The figures are those of a Cortex-A53.
      {.name = "arm-neon32",
       .architecture = &armArchitecture,
       .features = {"neon"},
       .header = "castnn_neon32_vectors.h",
       .vectorsFlushDenormals = true,
       .isa = {.lanes = 4,
               .instructions = {{.name = "vmla", .lhs = F32, .byLane = true, .cycles = 1},
                                {.name = "vmull",
                                 .lhs = I8,
                                 .depth = 4,
                                 .byLane = true,
                                 .cycles = 4,
                                 .temporaries = 2}},
               .fmaLatency = 8,
               .privateCacheBytes = 256 << 10,
               .sharedCacheBytes = 512 << 10,
               .sharedCacheBytesPerCycle = 4,
               .memoryBytesPerCycle = 2}},
      // An engine on x86 keeps one of the sixteen registers for itself.
      {.name = "wasm",
       .architecture = &wasmArchitecture,
       .header = "castnn_wasm_vectors.h",
       .isa = {.lanes = 4,
               .registers = 15,
               .instructions = {{.name = "f32x4.mul", .lhs = F32, .cycles = 1},
                                {.name = "i32x4.dot_i16x8_s", .lhs = I16, .depth = 2, .cycles = 1}},
               .extensions = {{.name = "i32x4.relaxed_dot_i8x16_i7x16_add_s",
                               .lhs = I8,
                               .depth = 4,
                               .feature = "dot",
                               .replaces = "i32x4.dot_i16x8_s"}},
               .loadsFirst = true,
               .prefetchesStreams = false}},
      // No intrinsics, and tiles that suit the usual 128-bit vectors. Without FMA, each product
      // needs a register before it is added.
      {.name = "generic",
       .header = "castnn_portable_vectors.h",
       .isa = {.lanes = 4,
               .registers = 14,
               .instructions = {{.name = "fp32", .lhs = F32, .cycles = 1},
                                {.name = "int16",
                                 .lhs = I16,
                                 .depth = 2,
                                 .has16BitProducts = true,
                                 .cycles = 1,
                                 .temporaries = 1}}}},
  };
  return targets;
}

const CpuDescription *findCpuTarget(llvm::StringRef name) {
  const auto *found =
      llvm::find_if(cpuTargets(), [&](const CpuDescription &cpu) { return cpu.name == name; });
  return found == cpuTargets().end() ? nullptr : found;
}

CpuDescription describeHostCpu() {
  llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  auto has = [&](llvm::StringRef feature) { return feature.empty() || features.lookup(feature); };
  CpuDescription host = *llvm::find_if(cpuTargets(), [&](const CpuDescription &cpu) {
    return (!cpu.architecture || cpu.architecture->isHost()) && !cpu.isa.hasAmx &&
           llvm::all_of(cpu.features, has);
  });
  llvm::erase_if(host.isa.instructions, [&](const GemmInstruction &instruction) {
    // Intel's cores with AMX take twice as long over a bf16 dot product as over its two FMAs.
    return (!has(instruction.feature) && !instruction.hasFallback) ||
           (instruction.lhs == BF16 && has("amx-bf16"));
  });
  llvm::erase_if(host.isa.extensions,
                 [&](const GemmInstruction &extension) { return !has(extension.feature); });
  return host;
}

} // namespace castnn

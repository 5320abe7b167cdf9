// The processor architectures that castnn can build for and run, on this machine or emulated.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/BinaryFormat/ELF.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

#include <algorithm>

namespace castnn {

struct Architecture {
  /// As Debian's cross compilers are named.
  llvm::StringLiteral triple;
  llvm::StringLiteral emulator;
  uint16_t elfMachine;
  /// GCC and Clang define this when they build for it.
  llvm::StringLiteral compilerMacro;
  /// The runtime defines this under any compiler. Empty if no target needs the architecture.
  llvm::StringLiteral runtimeMacro = "";
  /// These undo a project's `-march`. On other ARM systems than Linux, that describes the board.
  llvm::StringLiteral baselineFlags = "";
  /// Where no attribute can turn the vector unit on, a target's kernels get these flags, unless the
  /// compiler defines the macro without them.
  llvm::StringLiteral vectorMacro = "";
  llvm::StringLiteral vectorFlags = "";
  /// Between them, these suit any of its CPUs.
  llvm::StringLiteral usualTargets = "generic";

  bool isHost() const {
    return llvm::Triple(triple).getArch() == llvm::Triple(llvm::sys::getProcessTriple()).getArch();
  }
  std::string crossCompiler() const { return triple.str() + "-g++"; }
  std::string crossCompilerPackage() const {
    std::string package = "g++-" + triple.str();
    std::ranges::replace(package, '_', '-');
    return package;
  }
};

inline constexpr Architecture x86Architecture = {
    .triple = "x86_64-linux-gnu",
    .emulator = "qemu-x86_64",
    .elfMachine = llvm::ELF::EM_X86_64,
    .compilerMacro = "__x86_64__",
    .runtimeMacro = "CASTNN_X86_64",
    .baselineFlags = "-march=x86-64 -mfpmath=sse -mno-sse3 -mno-bmi -mno-bmi2 -mno-lzcnt "
                     "-mno-movbe -mno-popcnt -mno-gfni",
    .usualTargets = "x86-avx512,x86-avx2,generic"};
inline constexpr Architecture aarch64Architecture = {.triple = "aarch64-linux-gnu",
                                                     .emulator = "qemu-aarch64",
                                                     .elfMachine = llvm::ELF::EM_AARCH64,
                                                     .compilerMacro = "__aarch64__",
                                                     .runtimeMacro = "CASTNN_AARCH64",
                                                     .baselineFlags =
                                                         "-mcpu=generic -march=armv8-a",
                                                     .usualTargets = "arm-neon"};
inline constexpr Architecture armArchitecture = {.triple = "arm-linux-gnueabihf",
                                                 .emulator = "qemu-arm",
                                                 .elfMachine = llvm::ELF::EM_ARM,
                                                 .compilerMacro = "__arm__",
                                                 .runtimeMacro = "CASTNN_ARM32",
                                                 .vectorMacro = "__ARM_NEON",
                                                 .vectorFlags = "-march=armv7-a -mfpu=neon",
                                                 .usualTargets = "arm-neon32,generic"};
inline constexpr Architecture riscvArchitecture = {"riscv64-linux-gnu", "qemu-riscv64",
                                                   llvm::ELF::EM_RISCV, "__riscv"};
inline constexpr Architecture wasmArchitecture = {.triple = "wasm32-wasi",
                                                  .emulator = "node",
                                                  .elfMachine = llvm::ELF::EM_NONE,
                                                  .compilerMacro = "__wasm__",
                                                  .runtimeMacro = "__wasm__",
                                                  .vectorMacro = "__wasm_simd128__",
                                                  .vectorFlags = "-msimd128",
                                                  .usualTargets = "wasm"};

inline constexpr const Architecture *architectures[] = {&x86Architecture, &aarch64Architecture,
                                                        &armArchitecture, &riscvArchitecture,
                                                        &wasmArchitecture};

} // namespace castnn

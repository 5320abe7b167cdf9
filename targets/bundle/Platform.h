// A system that libraries can be built for from this one: an architecture and its C library.
#pragma once

#include "targets/bundle/Architecture.h"

#include "llvm/Support/Error.h"

namespace castnn {

struct Platform {
  enum class System : uint8_t { Glibc, Musl, MacOS, Windows, Wasi };

  /// Takes castnn's names, and also target triples, Docker's platforms and the tags of wheels.
  static llvm::Expected<Platform> parse(llvm::StringRef text);

  /// Such as `macos-arm64`, `linux-x86_64-musl` or `linux-arm64-glibc2.28`.
  std::string name() const;
  std::string zigTarget() const;
  bool isLinux() const { return system == System::Glibc || system == System::Musl; }

  const Architecture *architecture;
  System system;
  /// The oldest release of glibc or macOS to run on. When empty, the oldest that castnn serves.
  std::string version;
};

inline const Platform wasmPlatform = {&wasmArchitecture, Platform::System::Wasi};

} // namespace castnn

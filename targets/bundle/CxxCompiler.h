// Finds a C++ compiler for this machine or another: the user's, the system's, or Zig's Clang.
#pragma once

#include "compiler/support/Subprocess.h"
#include "targets/bundle/Platform.h"

namespace castnn {

struct CxxCompiler {
  /// With the flags that name its platform.
  Command command;
  /// What starts Zig, if that is the compiler. It takes some flags in its own way.
  Command zig;

  bool isZig() const { return !zig.empty(); }
};

struct CompilerRequest {
  /// What `--cxx` and `--cxxflags` gave.
  llvm::StringRef given, flags;
  std::optional<Platform> platform;
  /// Without a platform, it is to build for Linux on this; null for the host.
  const Architecture *foreign = nullptr;
};

llvm::Expected<CxxCompiler> findCompiler(const CompilerRequest &request,
                                         llvm::StringRef scratchFolder);

inline Command operator+(Command command, const Command &more) {
  command.insert(command.end(), more.begin(), more.end());
  return command;
}

} // namespace castnn

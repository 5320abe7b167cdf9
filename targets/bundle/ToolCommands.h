// Asks a C++ compiler what it builds for, and gives the commands that suit it and that system.
#pragma once

#include "targets/bundle/Bundle.h"
#include "targets/bundle/CxxCompiler.h"

namespace castnn {

class ToolCommands {
public:
  /// Fails unless it builds for one of the bundle's targets. `flags` are the user's.
  static llvm::Expected<ToolCommands> probe(const CxxCompiler &compiler, llvm::StringRef flags,
                                            const Bundle &bundle, llvm::StringRef scratchFolder);

  bool defines(llvm::StringRef macro) const;
  bool isWindows() const { return defines("_WIN32"); }
  bool isUnix() const { return !isWindows() && (defines("__unix__") || defines("__APPLE__")); }

  /// `folder` ends with a slash. The user's flags override `level`, and `extra` overrides theirs.
  Command compile(const SourceFile &file, const std::string &folder, llvm::StringRef level,
                  const Command &extra, const std::string &object) const;
  /// The objects follow.
  Command archive(const std::string &library) const { return archiver + Command{"rcs", library}; }
  /// The names of the results follow. The user's flags override `defaults`.
  Command linkShared(const Command &defaults, const Command &objects) const;
  Command linkModule(const Command &objects) const;

private:
  const Architecture *findArchitecture() const;
  Command tuningFlags(const SourceFile &file) const;
  Command requiredFlags() const;
  Command vectorFlags(const SourceFile &file) const;
  Command zigBaseline() const;

  CxxCompiler compiler;
  Command userFlags;
  Command archiver;
  /// The compiler's predefined macros, as it prints them.
  std::string macros;
  /// What it builds for; null if castnn does not know it.
  const Architecture *architecture = nullptr;
};

} // namespace castnn

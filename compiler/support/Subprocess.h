// Runs other programs, several at once and never through a shell.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <csignal>
#include <string>
#include <vector>

namespace castnn {

/// The path of a program, and its arguments.
using Command = std::vector<std::string>;

/// Splits flags into arguments, as a POSIX shell does.
Command splitArguments(llvm::StringRef text);

/// Starts the commands in order, as many at a time as there are cores, and returns what each wrote
/// to its output and error streams. After a failure or an interrupt the others are stopped.
/// `onStart` gets the index of each command as it starts.
llvm::Expected<std::vector<std::string>> runCommands(llvm::ArrayRef<Command> commands,
                                                     llvm::StringRef scratchFolder,
                                                     llvm::function_ref<void(size_t)> onStart = {});

/// While one exists, a request to end the process only makes `runCommands` fail, so that temporary
/// files are removed. The signal takes effect when the guard is destroyed. A write beyond the
/// limit on file sizes fails instead of ending the process.
class InterruptGuard {
public:
  InterruptGuard();
  ~InterruptGuard();
  InterruptGuard(const InterruptGuard &) = delete;
  InterruptGuard &operator=(const InterruptGuard &) = delete;

  /// An error if the process was asked to end.
  static llvm::Error check();

private:
  static constexpr int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGXFSZ};
  struct sigaction previous[std::size(signals)];
};

} // namespace castnn

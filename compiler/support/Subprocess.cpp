// Starts, watches and stops child processes.
#include "compiler/support/Subprocess.h"

#include "compiler/support/Errors.h"
#include "runtime/castnn_cores.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/StringSaver.h"

#include <atomic>
#include <map>
#include <thread>

namespace castnn {
namespace {

std::atomic<int> pendingSignal = 0;

using llvm::sys::ProcessInfo;

llvm::Expected<ProcessInfo> spawn(const Command &command, llvm::StringRef logPath) {
  const llvm::ErrorOr<std::string> program = llvm::sys::findProgramByName(command[0]);
  if (!program)
    return makeError("cannot run '{0}': {1}", command[0], program.getError().message());
  // LLVM does not truncate the log of an earlier command.
  TRY(llvm::errorCodeToError(llvm::sys::fs::remove(logPath)));
  std::string why;
  bool hasFailed = false;
  const ProcessInfo process = llvm::sys::ExecuteNoWait(
      *program, llvm::to_vector_of<llvm::StringRef>(command), /*Env=*/std::nullopt,
      /*Redirects=*/{llvm::StringRef(), logPath, logPath}, /*MemoryLimit=*/0, &why, &hasFailed);
  if (hasFailed)
    return makeError("cannot run '{0}': {1}", command[0], why);
  return process;
}

/// `why` explains a `status` that is negative.
llvm::Error describeFailure(const Command &command, int status, llvm::StringRef why,
                            llvm::StringRef output) {
  constexpr size_t longestExcerpt = 4000;
  const std::string ending = status > 0 ? "exited with status " + std::to_string(status)
                                        : "ended abnormally: " + why.str();
  return makeError("'{0}' {1}\n{2}\n{3}", command[0], ending, llvm::join(command, " "),
                   output.take_front(longestExcerpt).rtrim());
}

} // namespace

Command splitArguments(llvm::StringRef text) {
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver saver(allocator);
  llvm::SmallVector<const char *> arguments;
  llvm::cl::TokenizeGNUCommandLine(text, saver, arguments);
  return {arguments.begin(), arguments.end()};
}

llvm::Expected<std::vector<std::string>> runCommands(llvm::ArrayRef<Command> commands,
                                                     llvm::StringRef scratchFolder,
                                                     llvm::function_ref<void(size_t)> onStart) {
  auto logPath = [&](size_t index) { return (scratchFolder + "/log" + llvm::Twine(index)).str(); };
  const size_t slots = castnn_runtime::usableCores();
  std::vector<std::string> outputs(commands.size());
  std::map<size_t, ProcessInfo> running;
  const llvm::scope_exit stopTheRest([&] {
    for (const ProcessInfo &process : llvm::make_second_range(running)) {
      kill(process.Pid, SIGKILL);
      llvm::sys::Wait(process, /*SecondsToWait=*/std::nullopt);
    }
  });

  for (size_t next = 0; next < commands.size() || !running.empty();) {
    TRY(InterruptGuard::check());
    for (; next < commands.size() && running.size() < slots; ++next) {
      const ProcessInfo process = TRY(spawn(commands[next], logPath(next)));
      running[next] = process;
      if (onStart)
        onStart(next);
    }

    // Waiting for any child would take those of other parts of the program, hence the polling.
    ProcessInfo result;
    std::string why;
    const auto ended = llvm::find_if(running, [&](const auto &entry) {
      result = llvm::sys::Wait(entry.second, /*SecondsToWait=*/0, &why, nullptr, /*Polling=*/true);
      return result.Pid != ProcessInfo::InvalidPid;
    });
    if (ended == running.end()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      continue;
    }
    const size_t index = ended->first;
    running.erase(ended);
    if (const auto log = llvm::MemoryBuffer::getFile(logPath(index)))
      outputs[index] = (*log)->getBuffer();
    if (result.ReturnCode != 0)
      return describeFailure(commands[index], result.ReturnCode, why, outputs[index]);
  }
  return outputs;
}

InterruptGuard::InterruptGuard() {
  for (auto [number, saved] : llvm::zip_equal(signals, previous)) {
    struct sigaction action = {};
    action.sa_flags = SA_RESTART;
    action.sa_handler = [](int received) { pendingSignal = received; };
    sigaction(number, nullptr, &saved);
    if (number == SIGXFSZ || saved.sa_handler == SIG_IGN)
      action.sa_handler = SIG_IGN;
    sigaction(number, &action, nullptr);
  }
}

InterruptGuard::~InterruptGuard() {
  for (auto [number, saved] : llvm::zip_equal(signals, previous))
    sigaction(number, &saved, nullptr);
  if (const int number = pendingSignal.exchange(0))
    raise(number);
}

llvm::Error InterruptGuard::check() {
  return pendingSignal ? llvm::createStringError("interrupted") : llvm::Error::success();
}

} // namespace castnn

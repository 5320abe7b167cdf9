// Starts, watches and stops child processes.
#include "targets/bundle/Commands.h"

#include "runtime/castnn_cores.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/StringSaver.h"

#include <atomic>
#include <cstring>
#include <fcntl.h>
#include <map>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace castnn {
namespace {

std::atomic<int> pendingSignal = 0;

llvm::Expected<pid_t> spawn(const Command &command, const std::string &logPath) {
  std::vector<char *> arguments;
  for (const std::string &word : command)
    arguments.push_back(const_cast<char *>(word.c_str()));
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, logPath.c_str(),
                                   O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t process = 0;
  const int error =
      posix_spawnp(&process, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error)
    return llvm::createStringError("cannot run '" + command[0] + "': " + std::strerror(error));
  return process;
}

llvm::Error describeFailure(const Command &command, int status, llvm::StringRef output) {
  constexpr size_t longestExcerpt = 4000;
  const std::string ending = WIFEXITED(status)
                                 ? "exited with status " + std::to_string(WEXITSTATUS(status))
                                 : "was ended by signal " + std::to_string(WTERMSIG(status));
  return llvm::createStringError("'" + command[0] + "' " + ending + "\n" +
                                 llvm::join(command, " ") + "\n" +
                                 output.take_front(longestExcerpt).rtrim());
}

} // namespace

Command splitWords(llvm::StringRef text) {
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver saver(allocator);
  llvm::SmallVector<const char *> words;
  llvm::cl::TokenizeGNUCommandLine(text, saver, words);
  return {words.begin(), words.end()};
}

llvm::Expected<std::vector<std::string>> runCommands(llvm::ArrayRef<Command> commands,
                                                     llvm::StringRef scratchFolder) {
  auto logPath = [&](size_t index) { return (scratchFolder + "/log" + llvm::Twine(index)).str(); };
  const size_t slots = castnn_runtime::usableCores();
  std::vector<std::string> outputs(commands.size());
  std::map<pid_t, size_t> running;
  const llvm::scope_exit stopTheRest([&] {
    for (const pid_t process : llvm::make_first_range(running)) {
      kill(process, SIGKILL);
      waitpid(process, nullptr, 0);
    }
  });

  for (size_t next = 0; next < commands.size() || !running.empty();) {
    if (llvm::Error error = InterruptGuard::check())
      return error;
    for (; next < commands.size() && running.size() < slots; ++next) {
      llvm::Expected<pid_t> process = spawn(commands[next], logPath(next));
      if (!process)
        return process.takeError();
      running[*process] = next;
    }

    // Waiting for any child would take those of other parts of the program, hence the polling.
    int status = 0;
    const auto ended = llvm::find_if(
        running, [&](const auto &entry) { return waitpid(entry.first, &status, WNOHANG) != 0; });
    if (ended == running.end()) {
      usleep(1000);
      continue;
    }
    const size_t index = ended->second;
    running.erase(ended);
    if (const auto log = llvm::MemoryBuffer::getFile(logPath(index)))
      outputs[index] = (*log)->getBuffer();
    if (status != 0)
      return describeFailure(commands[index], status, outputs[index]);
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

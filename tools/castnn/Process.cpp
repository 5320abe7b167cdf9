// Sets up the standard streams, the signals and the message for a crash.
#include "tools/castnn/Process.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/Signals.h"

#include <csignal>
#include <fcntl.h>
#include <new>
#include <unistd.h>

namespace castnn::cli {

/// Safe in a signal handler, and without memory.
[[noreturn]] static void die(llvm::StringRef message) {
  [[maybe_unused]] ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  _exit(EXIT_FAILURE);
}

/// The next file to be opened would take a closed stream's number, and receive what is printed.
/// Writes to the stand-in fail, as they would have.
static void occupyClosedStreams() {
  for (int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    if (fcntl(stream, F_GETFD) < 0)
      open("/dev/null", O_RDONLY);
}

static void reportCrashes(const char *program) {
  // LLVM takes over these too, although they are no crash, and even if `nohup` has them ignored.
  constexpr int requests[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
  struct sigaction inherited[std::size(requests)];
  for (size_t i = 0; i < std::size(requests); ++i)
    sigaction(requests[i], nullptr, &inherited[i]);
  llvm::sys::PrintStackTraceOnErrorSignal(program);
  llvm::sys::AddSignalHandler(
      [](void *) { die("castnn: internal error: this is a bug in castnn; please report it\n"); },
      nullptr);
  for (size_t i = 0; i < std::size(requests); ++i)
    sigaction(requests[i], &inherited[i], nullptr);
}

void prepareProcess(const char *program) {
  occupyClosedStreams();
  reportCrashes(program);
  // With these two a write fails, and is reported like one to a full disk.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // If this stayed ignored, the exit status of a child would be lost, and its failure with it.
  std::signal(SIGCHLD, SIG_DFL);
  std::signal(SIGXCPU, [](int) { die("castnn: error: the limit on CPU time is reached\n"); });
  std::set_new_handler([] { die("castnn: error: out of memory\n"); });
  llvm::install_bad_alloc_error_handler(
      [](void *, const char *, bool) { std::get_new_handler()(); });
}

} // namespace castnn::cli

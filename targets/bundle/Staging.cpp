// Makes and removes staging folders, and publishes their files.
#include "targets/bundle/Staging.h"

#include "compiler/support/ScratchFolder.h"
#include "targets/bundle/Ownership.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cstring>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

namespace castnn {
namespace {

namespace fs = llvm::sys::fs;

constexpr llvm::StringLiteral stagingPrefix = ".castnn-staging-";

llvm::Error fileError(const llvm::Twine &what, llvm::StringRef path, int number) {
  return llvm::createStringError("cannot " + what + " '" + path + "': " + std::strerror(number));
}

int openFolder(const std::string &path) {
  return open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/// A staging folder gets its `new` only once it is locked, so one that has it and no lock is dead.
void removeAbandoned(llvm::StringRef parent) {
  std::error_code error;
  for (fs::directory_iterator entry(parent, error, false), end; !error && entry != end;
       entry.increment(error)) {
    if (!llvm::sys::path::filename(entry->path()).starts_with(stagingPrefix) ||
        fs::is_symlink_file(entry->path()))
      continue;
    const int folder = openFolder(entry->path());
    if (folder < 0)
      continue;
    if (flock(folder, LOCK_EX | LOCK_NB) == 0 && fs::is_directory(entry->path() + "/new"))
      llvm::consumeError(llvm::errorCodeToError(fs::remove_directories(entry->path())));
    close(folder);
  }
}

struct Move {
  std::string from, to;
};

/// Returns 0 or an error number. Only calls what is safe after `fork`.
int applyMoves(llvm::ArrayRef<Move> moves) {
  for (const Move &move : moves)
    if (rename(move.from.c_str(), move.to.c_str()) != 0)
      return errno;
  return 0;
}

/// One side of each move is a name in the staging folder that no other move uses, so whether a move
/// was made can be read from the disk.
void undoMoves(llvm::ArrayRef<Move> moves) {
  for (const Move &move : llvm::reverse(moves))
    if (!pathExists(move.from) && pathExists(move.to))
      rename(move.to.c_str(), move.from.c_str());
}

/// A child in a session of its own makes the moves, so that it finishes if this process or its
/// group is killed. If the child fails or is killed, this process undoes them.
int moveAllOrNone(llvm::ArrayRef<Move> moves) {
  int error = 0;
  const pid_t child = fork();
  if (child == 0) {
    setsid();
    _exit(applyMoves(moves));
  }
  if (child < 0) {
    error = applyMoves(moves);
  } else {
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    error = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
  }
  if (error)
    undoMoves(moves);
  return error;
}

} // namespace

llvm::Expected<std::unique_ptr<Staging>> Staging::create(llvm::StringRef folder) {
  if (folder.empty())
    return llvm::createStringError("the bundle's folder has an empty name");
  llvm::SmallString<256> absolute(folder);
  if (const std::error_code error = fs::make_absolute(absolute))
    return fileError("find", folder, error.value());
  llvm::sys::path::remove_dots(absolute);
  llvm::StringRef nearest = absolute;
  while (!pathExists(nearest.str()) && llvm::sys::path::has_parent_path(nearest))
    nearest = llvm::sys::path::parent_path(nearest);

  std::unique_ptr<Staging> staging(new Staging);
  staging->destination = absolute.str();
  removeAbandoned(nearest);
  std::string root = (nearest + "/" + stagingPrefix + "XXXXXX").str();
  if (!mkdtemp(root.data()))
    return fileError("write to", nearest, errno);
  // Best is beside the bundle's folder, where a killed compile leaves nothing in it. That this move
  // works shows that the files can be moved back.
  llvm::SmallString<256> beside;
  if (nearest == absolute && !fs::real_path(absolute + "/..", beside)) {
    removeAbandoned(beside);
    llvm::sys::path::append(beside, llvm::sys::path::filename(root));
    if (!fs::rename(root, beside))
      root = beside.str();
  }

  staging->root = root;
  staging->lock = openFolder(root);
  flock(staging->lock, LOCK_EX);
  for (const char *part : {"/new", "/old", "/scratch"})
    if (mkdir((root + part).c_str(), 0700) != 0)
      return fileError("write to", nearest, errno);
  return staging;
}

Staging::~Staging() {
  if (root.empty())
    return;
  llvm::consumeError(llvm::errorCodeToError(fs::remove_directories(root)));
  close(lock);
}

// GCC copies a source's path into its assembly unescaped, and LLVM's tools replace each % in the
// path of what they write.
static bool isPlain(llvm::StringRef path) {
  return path.find_first_of("\"\\\n%") == llvm::StringRef::npos;
}

llvm::Error Staging::withPlainPaths(llvm::function_ref<llvm::Error()> use) {
  if (isPlain(root))
    return use();
  llvm::SmallString<128> temporary;
  llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/true, temporary);
  const std::string plain =
      randomPath((isPlain(temporary) ? temporary.str() : "/tmp") + "/castnn-");
  if (const std::error_code error = llvm::sys::fs::create_link(root, plain))
    return llvm::createFileError(plain, error);
  const llvm::FileRemover remover(plain);
  const llvm::SaveAndRestore linked(link, plain);
  return use();
}

std::string Staging::add(llvm::StringRef name) {
  names.push_back(name.str());
  return path(name);
}

llvm::Error Staging::write(llvm::StringRef name,
                           llvm::function_ref<void(llvm::raw_ostream &)> print) {
  std::error_code error;
  llvm::raw_fd_ostream os(add(name), error);
  if (!error) {
    print(os);
    os.close();
    error = os.error();
    os.clear_error();
  }
  return error ? fileError("write", destination + "/" + name.str(), error.value())
               : InterruptGuard::check();
}

llvm::Error Staging::publish(llvm::StringRef bundleName) {
  if (llvm::Error error = InterruptGuard::check())
    return error;
  const bool existed = pathExists(destination);
  if (const std::error_code error =
          fs::create_directories(destination, /*IgnoreExisting=*/true, fs::all_all))
    return fileError("create", destination, error.value());
  // Compiles into one folder take turns.
  const int folderLock = openFolder(destination);
  flock(folderLock, LOCK_EX);
  const llvm::scope_exit unlock([&] { close(folderLock); });

  llvm::Expected<std::vector<std::string>> previous =
      filesToReplace(destination, bundleName, names);
  if (!previous)
    return previous.takeError();
  std::vector<Move> moves;
  for (const std::string &name : *previous)
    moves.push_back({destination + "/" + name, root + "/old/" + name});
  for (const std::string &name : names) {
    if (!pathExists(path(name)))
      return llvm::createStringError("the C++ toolchain did not write " + name);
    moves.push_back({path(name), destination + "/" + name});
  }
  const int error = moveAllOrNone(moves);
  if (error && !existed)
    rmdir(destination.c_str());
  return error ? fileError("move the bundle into", destination, error) : llvm::Error::success();
}

} // namespace castnn

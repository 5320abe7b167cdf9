// The paths that users name, and the single files that the subcommands write.
#include "tools/castnn/common/Files.h"

#include "compiler/support/Errors.h"
#include "compiler/support/ScratchFolder.h"
#include "compiler/support/Subprocess.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/Path.h"

#include <unistd.h>

using llvm::Error;
using llvm::errorCodeToError;
using llvm::StringRef;
namespace fs = llvm::sys::fs;

namespace castnn::cli {
namespace {

using Printer = llvm::function_ref<void(llvm::raw_ostream &)>;

/// Standard output or standard error, if `path` is another name of it, as /dev/stdout is.
llvm::raw_ostream *standardStreamAt(StringRef path) {
  auto leadsTo = [&](int descriptor) {
    fs::file_status file, stream;
    return !fs::status(path, file) && !fs::status(descriptor, stream) &&
           fs::equivalent(file, stream);
  };
  return leadsTo(STDOUT_FILENO) ? &llvm::outs() : leadsTo(STDERR_FILENO) ? &llvm::errs() : nullptr;
}

/// The plain file, old or new, that a write to `path` is to replace. Empty if there is none to
/// replace, as with a pipe, a device or a link that leads nowhere yet.
std::string fileToReplace(StringRef path) {
  llvm::SmallString<256> real;
  if (!fs::real_path(path, real))
    return fs::is_regular_file(real) ? std::string(real) : "";
  return fs::is_symlink_file(path) ? "" : absolutePath(path);
}

Error writeAndClose(int descriptor, Printer print) {
  llvm::raw_fd_ostream out(descriptor, /*shouldClose=*/true);
  print(out);
  out.close();
  const std::error_code failure = out.error();
  out.clear_error();
  return errorCodeToError(failure);
}

Error writeInPlace(StringRef path, Printer print) {
  int descriptor = -1;
  TRY(errorCodeToError(fs::openFileForWrite(path, descriptor)));
  return writeAndClose(descriptor, print);
}

Error replace(StringRef file, Printer print) {
  const InterruptGuard guard;
  const std::string unfinished = randomPath(llvm::sys::path::parent_path(file) + "/.castnn-");
  int descriptor = -1;
  TRY(errorCodeToError(fs::openFileForWrite(unfinished, descriptor, fs::CD_CreateNew)));
  const llvm::FileRemover remover(unfinished);
  if (const llvm::ErrorOr<fs::perms> permissions = fs::getPermissions(file))
    std::ignore = fs::setPermissions(descriptor, *permissions); // Some file systems have none.
  TRY(writeAndClose(descriptor, print));
  return errorCodeToError(fs::rename(unfinished, file));
}

} // namespace

std::string absolutePath(const llvm::Twine &path) {
  llvm::SmallString<256> result(path.str());
  return fs::make_absolute(result) ? path.str() : std::string(result);
}

std::pair<StringRef, StringRef> splitNameAndFile(StringRef pair) {
  for (size_t at = pair.rfind('='); at != StringRef::npos; at = pair.rfind('=', at))
    if (fs::exists(pair.drop_front(at + 1)))
      return {pair.take_front(at), pair.drop_front(at + 1)};
  return pair.rsplit('=');
}

Error writeFile(const llvm::Twine &path, Printer print) {
  const std::string name = path.str();
  if (llvm::raw_ostream *stream = standardStreamAt(name)) {
    print(*stream);
    return Error::success();
  }
  const std::string file = fileToReplace(name);
  return errorAt("cannot write " + name,
                 file.empty() ? writeInPlace(name, print) : replace(file, print));
}

Error writeJsonFile(const llvm::Twine &path, const llvm::json::Value &value) {
  return writeFile(path, [&](llvm::raw_ostream &out) { out << llvm::formatv("{0:2}\n", value); });
}

Error checkWritable(StringRef path) {
  std::error_code failure;
  if (fs::is_directory(path))
    failure = std::make_error_code(std::errc::is_a_directory);
  else if (const std::string file = fileToReplace(path); !file.empty() && !standardStreamAt(path))
    failure = fs::access(llvm::sys::path::parent_path(file) + "/.", fs::AccessMode::Write);
  return errorAt("cannot write " + path, errorCodeToError(failure));
}

} // namespace castnn::cli

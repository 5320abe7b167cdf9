// Reads and writes the files that the subcommands deal in.
#include "tools/castnn/Files.h"

#include "compiler/import/onnx/Errors.h"
#include "compiler/support/JsonFile.h"
#include "compiler/support/ScratchFolder.h"
#include "tools/castnn/Terminal.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"

namespace castnn::cli {

std::string absolutePath(const llvm::Twine &path) {
  llvm::SmallString<256> result(path.str());
  return llvm::sys::fs::make_absolute(result) ? path.str() : std::string(result);
}

llvm::Error writeFile(const llvm::Twine &path,
                      llvm::function_ref<void(llvm::raw_ostream &)> print) {
  namespace fs = llvm::sys::fs;
  auto writeTo = [&](llvm::raw_fd_ostream &out) {
    print(out);
    out.flush();
    std::error_code failure = out.error();
    out.clear_error();
    return llvm::errorCodeToError(failure);
  };
  auto write = [&]() -> llvm::Error {
    // A pipe or a device is written to, not replaced.
    if (fs::exists(path) && !fs::is_regular_file(path)) {
      std::error_code failure;
      llvm::raw_fd_ostream out(path.str(), failure);
      return failure ? llvm::errorCodeToError(failure) : writeTo(out);
    }
    const std::string unfinished = randomPath(path + ".");
    int descriptor = -1;
    TRY(llvm::errorCodeToError(fs::openFileForWrite(unfinished, descriptor, fs::CD_CreateNew)));
    llvm::FileRemover remover(unfinished);
    llvm::raw_fd_ostream out(descriptor, /*shouldClose=*/true);
    TRY(writeTo(out));
    return llvm::errorCodeToError(fs::rename(unfinished, path));
  };
  if (llvm::Error error = write())
    return onnx::errorAt("cannot write " + path, std::move(error));
  return llvm::Error::success();
}

llvm::Expected<llvm::json::Value> readJsonFile(llvm::StringRef path) {
  return TRY(parseFile(path, parseJsonObject));
}

llvm::Error writeJsonFile(const llvm::Twine &path, const llvm::json::Value &value) {
  return writeFile(path, [&](llvm::raw_ostream &out) { out << llvm::formatv("{0:2}\n", value); });
}

void printJson(const llvm::json::Value &value) {
  clearProgress();
  llvm::outs() << llvm::formatv("{0:2}\n", value);
}

llvm::json::Value jsonText(llvm::StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

llvm::json::Array jsonTexts(llvm::ArrayRef<std::string> texts) {
  return llvm::json::Array(llvm::map_range(texts, jsonText));
}

} // namespace castnn::cli

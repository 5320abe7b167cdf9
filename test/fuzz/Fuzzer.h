// What the fuzzers share: a check that holds in any build, and files to put an input in.
#pragma once

#include "compiler/support/ScratchFolder.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/raw_ostream.h"

#include <fstream>

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" {
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t maxSize, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);
}
// NOLINTEND(readability-identifier-naming)

namespace castnn::fuzz {

inline void require(bool holds, const llvm::Twine &expectation) {
  if (holds)
    return;
  llvm::errs() << "expected that " << expectation << '\n';
  std::abort();
}

/// Whether `result` is a refusal, which must give a reason.
template <typename T>
bool isRefusal(llvm::Expected<T> &result) {
  if (result)
    return false;
  require(!llvm::toString(result.takeError()).empty(), "a refusal has a message");
  return true;
}

inline llvm::StringRef asText(const uint8_t *data, size_t size) {
  return {reinterpret_cast<const char *>(data), size};
}

/// Writes a file in a temporary folder of the process's own, and gives its path.
inline std::string writeScratchFile(llvm::StringRef name, llvm::StringRef contents) {
  static const std::unique_ptr<ScratchFolder> folder = cantFail(ScratchFolder::create());
  std::string path = folder->path(name);
  // Some file systems flush a file that is truncated and written again, which is slow.
  std::ignore = llvm::sys::fs::remove(path);
  std::ofstream file(path, std::ios::binary);
  require((file << std::string_view(contents)).good(), "the input can be written");
  return path;
}

} // namespace castnn::fuzz

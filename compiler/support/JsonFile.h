// Reads the JSON files that users hand to castnn.
#pragma once

#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

namespace castnn {

/// Fails unless `text` is one object. A byte-order mark is skipped.
llvm::Expected<llvm::json::Object> parseJsonObject(llvm::StringRef text);

/// Gives the file's text to `parse`, and puts the path in front of any error.
template <typename T>
llvm::Expected<T> parseFile(llvm::StringRef path, llvm::Expected<T> (*parse)(llvm::StringRef)) {
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return llvm::createFileError(path, file.getError());
  llvm::Expected<T> result = parse((*file)->getBuffer());
  if (!result)
    return llvm::createFileError(path, result.takeError());
  return result;
}

} // namespace castnn

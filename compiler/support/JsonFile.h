// Reads the JSON files that users hand to castnn, and puts any text into JSON.
#pragma once

#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

namespace castnn {

/// Fails unless `text` is one object. A byte-order mark is skipped.
llvm::Expected<llvm::json::Object> parseJsonObject(llvm::StringRef text);

/// A JSON string of any bytes; those that are not UTF-8 are replaced.
inline llvm::json::Value jsonText(llvm::StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}
inline llvm::json::Array jsonTexts(llvm::ArrayRef<std::string> texts) {
  return llvm::json::Array(llvm::map_range(texts, jsonText));
}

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

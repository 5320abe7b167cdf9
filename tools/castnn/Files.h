// Reads and writes the files that the subcommands deal in.
#pragma once

#include "llvm/Support/JSON.h"

namespace castnn::cli {

std::string absolutePath(const llvm::Twine &path);

/// Replaces `path` at once, or leaves it as it was.
llvm::Error writeFile(const llvm::Twine &path, llvm::function_ref<void(llvm::raw_ostream &)> print);

/// The file must hold one object. An error names the file.
llvm::Expected<llvm::json::Value> readJsonFile(llvm::StringRef path);
llvm::Error writeJsonFile(const llvm::Twine &path, const llvm::json::Value &value);

/// Prints the result of `--json` to standard output.
void printJson(const llvm::json::Value &value);

/// A JSON string of any bytes; those that are not UTF-8 are replaced.
llvm::json::Value jsonText(llvm::StringRef text);
llvm::json::Array jsonTexts(llvm::ArrayRef<std::string> texts);

} // namespace castnn::cli

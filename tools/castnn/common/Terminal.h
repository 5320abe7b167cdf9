// What castnn prints: notes, errors and progress on standard error, and tables or JSON as results.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/JSON.h"

#include <string>
#include <vector>

namespace castnn::cli {

void printError(const llvm::Twine &message);
void printNote(const llvm::Twine &message);
/// A failure about which nothing more is to be printed.
llvm::Error alreadyReported();

/// Says what is under way, on a line that the next message replaces. Silent unless standard error
/// is a terminal.
void showProgress(const llvm::Twine &activity);
void clearProgress();

/// Prints the result of `--json` to standard output.
void printJson(const llvm::json::Value &value);

/// `text` with its control characters escaped, so that a model's names cannot drive the terminal.
std::string printable(llvm::StringRef text);

/// Such as `1.25 MB`.
std::string formatBytes(double bytes);
/// Such as `830 us`.
std::string formatSeconds(double seconds);
/// The first few names, and how many more there are.
std::string formatList(llvm::ArrayRef<std::string> names);

/// Prints rows in aligned columns. `alignments` has an `l` or an `r` for each column.
void printTable(llvm::raw_ostream &out, llvm::StringRef alignments,
                llvm::ArrayRef<std::vector<std::string>> rows);

} // namespace castnn::cli

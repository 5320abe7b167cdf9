// The tokens of ONNX's text syntax.
#pragma once

#include "compiler/support/Errors.h"

#include <string>

namespace castnn::onnx {

/// Spaces and `#` comments are skipped before each token.
class Lexer {
public:
  explicit Lexer(llvm::StringRef text) : text(text), rest(text) {}

  /// The next character; 0 at the end.
  char peek();
  bool atEnd() { return peek() == 0 && rest.empty(); }
  bool consume(llvm::StringRef punctuation);
  llvm::Error expect(llvm::StringRef punctuation);

  /// A run of letters, digits and underscores, which may be empty.
  llvm::StringRef identifier();
  llvm::StringRef peekIdentifier() const { return Lexer(*this).identifier(); }
  /// The text of a number, which may be `inf` or `nan`.
  llvm::StringRef number();
  llvm::Expected<int64_t> integer();
  llvm::Expected<std::string> string();
  /// An identifier or a string.
  llvm::Expected<std::string> name();

  /// Items with commas between, up to and including `close`.
  llvm::Error list(llvm::StringRef close, llvm::function_ref<llvm::Error()> item);

  /// An error that gives the line and column.
  llvm::Error error(const llvm::Twine &message) const;

private:
  llvm::StringRef takeWhile(llvm::function_ref<bool(char)> belongs);

  llvm::StringRef text;
  llvm::StringRef rest;
};

} // namespace castnn::onnx

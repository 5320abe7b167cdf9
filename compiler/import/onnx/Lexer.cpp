// Splits ONNX's text syntax into tokens.
#include "compiler/import/onnx/Lexer.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

namespace castnn::onnx {

char Lexer::peek() {
  for (rest = rest.ltrim(); rest.starts_with("#"); rest = rest.ltrim())
    rest = rest.drop_until([](char c) { return c == '\n'; });
  return rest.empty() ? '\0' : rest.front();
}

bool Lexer::consume(StringRef punctuation) {
  peek();
  return rest.consume_front(punctuation);
}

Error Lexer::expect(StringRef punctuation) {
  return consume(punctuation) ? Error::success() : error("expected '" + punctuation + "'");
}

StringRef Lexer::takeWhile(function_ref<bool(char)> belongs) {
  peek();
  StringRef token = rest.take_while(belongs);
  rest = rest.drop_front(token.size());
  return token;
}

StringRef Lexer::identifier() {
  return takeWhile([](char c) { return isAlnum(c) || c == '_'; });
}

StringRef Lexer::number() {
  return takeWhile([](char c) { return isAlnum(c) || c == '.' || c == '-' || c == '+'; });
}

Expected<int64_t> Lexer::integer() {
  int64_t value = 0;
  if (number().getAsInteger(10, value))
    return error("expected an integer");
  return value;
}

Expected<std::string> Lexer::string() {
  TRY(expect("\""));
  std::string value;
  while (!rest.consume_front("\"")) {
    rest.consume_front("\\");
    if (rest.empty())
      return error("the string does not end");
    value += rest.front();
    rest = rest.drop_front();
  }
  return value;
}

Expected<std::string> Lexer::name() {
  if (peek() == '"')
    return string();
  return identifier().str();
}

Error Lexer::list(StringRef close, function_ref<Error()> item) {
  if (consume(close))
    return Error::success();
  do
    TRY(item());
  while (consume(","));
  return expect(close);
}

Error Lexer::error(const Twine &message) const {
  StringRef before = text.drop_back(rest.size());
  size_t lineStart = before.rfind('\n') + 1;
  return makeError("line {0}, column {1}: {2}", before.count('\n') + 1,
                   before.size() - lineStart + 1, message.str());
}

} // namespace castnn::onnx

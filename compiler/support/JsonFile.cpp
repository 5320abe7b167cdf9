// Parses JSON within a limit on nesting.
#include "compiler/support/JsonFile.h"

#include <cmath>

namespace castnn {

/// LLVM's parser recurses once for each level, so a file of brackets would overflow the stack.
static bool nestsTooDeeply(llvm::StringRef text) {
  constexpr int maxDepth = 32;
  int depth = 0;
  bool inString = false;
  for (size_t i = 0; i < text.size() && depth <= maxDepth; ++i) {
    const char c = text[i];
    if (c == '"')
      inString = !inString;
    else if (inString)
      i += c == '\\' ? 1 : 0;
    else if (c == '[' || c == '{')
      ++depth;
    else if (c == ']' || c == '}')
      --depth;
  }
  return depth > maxDepth;
}

/// LLVM takes the double 2^63 for an `int64_t`, which it overflows. The next double is refused.
static void moveOffIntegerLimit(llvm::json::Value &value) {
  constexpr double limit = 0x1p63;
  if (llvm::json::Object *object = value.getAsObject()) {
    for (auto &[key, member] : *object)
      moveOffIntegerLimit(member);
  } else if (llvm::json::Array *array = value.getAsArray()) {
    llvm::for_each(*array, moveOffIntegerLimit);
  } else if (value.getAsNumber() == limit && !value.getAsUINT64()) {
    value = std::nextafter(limit, 2 * limit);
  }
}

llvm::Expected<llvm::json::Object> parseJsonObject(llvm::StringRef text) {
  text.consume_front("\xEF\xBB\xBF");
  if (nestsTooDeeply(text))
    return llvm::createStringError("the JSON is nested too deeply");
  llvm::Expected<llvm::json::Value> value = llvm::json::parse(text);
  if (!value)
    return llvm::createStringError("not valid JSON: " + llvm::toString(value.takeError()));
  moveOffIntegerLimit(*value);
  if (llvm::json::Object *object = value->getAsObject())
    return std::move(*object);
  return llvm::createStringError("expected a JSON object");
}

} // namespace castnn

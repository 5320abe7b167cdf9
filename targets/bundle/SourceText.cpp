// Escapes text for C string literals, comments and identifiers.
#include "targets/bundle/SourceText.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace castnn {

std::string cStringLiteral(llvm::StringRef text) {
  std::string literal = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '"' || c == '\\' || c == '?') // Two question marks would start a trigraph.
      literal += {'\\', c};
    else if (c == '\n')
      literal += "\\n";
    else if (llvm::isPrint(c))
      literal += c;
    else // Octal, since a hexadecimal escape would swallow the digits after it.
      literal += {'\\', llvm::hexdigit(byte >> 6), llvm::hexdigit(byte >> 3 & 7),
                  llvm::hexdigit(byte & 7)};
  }
  return literal + '"';
}

std::string cCommentText(llvm::StringRef text) {
  std::string comment;
  for (const char c : text)
    comment += llvm::isPrint(c) && c != '*' && c != '\\' && c != '?' ? c : '_';
  return comment;
}

std::string identifierPart(llvm::StringRef text) {
  std::string part;
  for (const char c : text) {
    if (llvm::isAlnum(c))
      part += c;
    else if (!part.empty() && part.back() != '_')
      part += '_';
  }
  return llvm::StringRef(part).rtrim('_').str();
}

llvm::StringRef firstCharacters(llvm::StringRef text, size_t bytes) {
  auto continuesCharacter = [](unsigned char byte) { return (byte & 0xC0) == 0x80; };
  while (bytes > 0 && bytes < text.size() && continuesCharacter(text[bytes]))
    --bytes;
  return text.take_front(bytes);
}

std::string fillIn(llvm::StringRef pattern,
                   llvm::ArrayRef<std::pair<llvm::StringRef, std::string>> values) {
  std::string text;
  for (bool isKey = false; !pattern.empty(); isKey = !isKey) {
    const auto [piece, rest] = pattern.split('@');
    pattern = rest;
    if (!isKey) {
      text += piece;
      continue;
    }
    const auto *value =
        llvm::find_if(values, [&](const auto &pair) { return pair.first == piece; });
    assert(value != values.end() && "the pattern has a key with no value");
    text += value->second;
  }
  return text;
}

std::string printArray(llvm::raw_ostream &os, llvm::StringRef type, const llvm::Twine &name,
                       llvm::ArrayRef<std::string> rows) {
  if (rows.empty())
    return "nullptr";
  os << "constexpr " << type << " " << name << "[] = {\n";
  for (const std::string &row : rows)
    os << "    " << row << ",\n";
  os << "};\n";
  return name.str();
}

} // namespace castnn

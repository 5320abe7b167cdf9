#include "targets/bundle/LineWrapping.h"

#include "llvm/ADT/StringExtras.h"

using llvm::StringRef;

namespace castnn {
namespace {

/// A line that is only a little too long reads better whole.
constexpr size_t longestLine = 140, wrappedLine = 100, leastPiece = 40;

enum class Context : uint8_t { Code, Literal, LineComment, BlockComment };

struct Break {
  size_t position = StringRef::npos;
  Context context = Context::Code;
};

/// The characters at the start of `text` that must stay together, and the context after them.
std::pair<size_t, Context> nextUnit(StringRef text, Context context) {
  if (context == Context::Literal && text.starts_with('\\'))
    return {llvm::isDigit(text[1]) ? 4 : 2, context}; // `cStringLiteral` writes three digits.
  if (context == Context::BlockComment && text.starts_with("*/"))
    return {2, Context::Code};
  if (context == Context::Code && (text.starts_with("//") || text.starts_with("/*")))
    return {2, text[1] == '/' ? Context::LineComment : Context::BlockComment};
  if (text.starts_with('"') && (context == Context::Code || context == Context::Literal))
    return {1, context == Context::Code ? Context::Literal : Context::Code};
  return {1, context};
}

/// The last space within `room`, or else the first place at or after it where a break is allowed.
Break findBreak(StringRef text, Context context, size_t room) {
  Break space;
  for (size_t at = 0; at < text.size();) {
    if (at >= room && space.position != StringRef::npos)
      return space;
    if (at >= room && (context != Context::Code || text[at] == ' '))
      return {at, context};
    if (text[at] == ' ' && at >= room / 2)
      space = {at, context};
    auto [length, after] = nextUnit(text.drop_front(at), context);
    at += length;
    context = after;
  }
  return {};
}

void appendWrapped(std::string &out, StringRef line) {
  StringRef text = line.ltrim(' ');
  const std::string indent(std::min(line.size() - text.size(), wrappedLine), ' ');
  const size_t room = std::max(leastPiece, wrappedLine - indent.size());
  const StringRef newline = text.starts_with('#') ? " \\\n" : "\n";
  out += indent;
  Context context = Context::Code;
  for (Break next; (next = findBreak(text, context, room)).position != StringRef::npos;) {
    context = next.context;
    const StringRef quote = context == Context::Literal ? "\"" : "";
    out += (text.take_front(next.position) + quote + newline + indent +
            (context == Context::LineComment ? "//   " : "    ") + quote)
               .str();
    text = text.drop_front(next.position);
    if (context != Context::Literal)
      text = text.ltrim(' ');
  }
  out += text;
}

} // namespace

std::string wrapLongLines(StringRef source) {
  std::string out;
  out.reserve(source.size());
  llvm::ListSeparator newline("\n");
  for (StringRef line : llvm::split(source, '\n')) {
    out += newline;
    if (line.size() <= longestLine || line.starts_with("#include"))
      out += line;
    else
      appendWrapped(out, line);
  }
  return out;
}

} // namespace castnn

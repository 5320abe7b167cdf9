// What castnn prints: notes, errors and progress on standard error, and tables or JSON as results.
#include "tools/castnn/common/Terminal.h"

#include "targets/bundle/SourceText.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Unicode.h"
#include "llvm/Support/WithColor.h"

namespace castnn::cli {
namespace {

bool progressShown = false;

void printLines(llvm::raw_ostream &out, const llvm::Twine &message) {
  std::string text = message.str();
  for (llvm::StringRef line : llvm::split(llvm::StringRef(text).rtrim(), '\n'))
    out << printable(line) << '\n';
}

size_t columnsOf(llvm::StringRef text) {
  const int columns = llvm::sys::unicode::columnWidthUTF8(text);
  return columns < 0 ? text.size() : columns;
}

/// Three significant digits, in the largest of `units` that is not above the amount. Each unit is
/// a thousand times the one before.
std::string formatScaled(double amount, llvm::ArrayRef<llvm::StringRef> units) {
  size_t unit = 0;
  for (; amount >= 999.5 && unit + 1 < units.size(); ++unit)
    amount /= 1000;
  int decimals = unit == 0 || amount >= 99.95 ? 0 : amount >= 9.995 ? 1 : 2;
  return llvm::formatv("{0} {1}", llvm::format("%.*f", decimals, amount), units[unit]);
}

} // namespace

void printError(const llvm::Twine &message) {
  clearProgress();
  printLines(llvm::WithColor::error(llvm::errs(), "castnn"), message);
}

void printNote(const llvm::Twine &message) {
  clearProgress();
  printLines(llvm::WithColor::note(llvm::errs(), "castnn"), message);
}

llvm::Error alreadyReported() { return llvm::createStringError(""); }

void showProgress(const llvm::Twine &activity) {
  constexpr size_t roomOnOneLine = 72;
  if (!llvm::errs().has_colors())
    return;
  clearProgress();
  llvm::errs() << firstCharacters(printable(activity.str()), roomOnOneLine) << "...";
  progressShown = true;
}

void clearProgress() {
  if (std::exchange(progressShown, false))
    llvm::errs() << "\r\x1b[K";
}

void printJson(const llvm::json::Value &value) {
  clearProgress();
  llvm::outs() << llvm::formatv("{0:2}\n", value);
}

std::string printable(llvm::StringRef text) {
  std::string result;
  unsigned char previous = 0;
  for (unsigned char byte : text) {
    // Terminals also obey U+0080 to U+009F, which UTF-8 encodes as 0xC2 and that byte.
    const bool isWideControl = std::exchange(previous, byte) == 0xC2 && byte >= 0x80 && byte < 0xA0;
    if (isWideControl)
      result.pop_back();
    if (isWideControl || (byte < ' ' && byte != '\t') || byte == 0x7F)
      result += "\\x" + llvm::toHex(byte);
    else
      result += static_cast<char>(byte);
  }
  return result;
}

std::string formatBytes(double bytes) { return formatScaled(bytes, {"B", "kB", "MB", "GB"}); }

std::string formatSeconds(double seconds) {
  return formatScaled(seconds * 1e9, {"ns", "us", "ms", "s"});
}

std::string formatList(llvm::ArrayRef<std::string> names) {
  constexpr size_t roomForNames = 70;
  std::string text;
  for (auto [index, name] : llvm::enumerate(names)) {
    if (index > 0 && text.size() + name.size() > roomForNames)
      return text + " and " + std::to_string(names.size() - index) + " more";
    text += (index > 0 ? ", " : "") + name;
  }
  return text;
}

void printTable(llvm::raw_ostream &out, llvm::StringRef alignments,
                llvm::ArrayRef<std::vector<std::string>> rows) {
  std::vector<size_t> widths(alignments.size());
  for (const auto &row : rows)
    for (auto [width, cell] : llvm::zip(widths, row))
      width = std::max(width, columnsOf(printable(cell)));
  for (const auto &row : rows) {
    std::string line;
    for (auto [width, alignment, cell] : llvm::zip(widths, alignments, row)) {
      std::string text = printable(cell), padding(width - columnsOf(text), ' ');
      line += "  " + (alignment == 'r' ? padding + text : text + padding);
    }
    out << llvm::StringRef(line).rtrim() << '\n';
  }
}

} // namespace castnn::cli

// Prints and parses sizes.
#include "compiler/support/SizeExpr.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

using llvm::StringRef;

namespace castnn {

using Kind = SizeExpr::Atom::Kind;

std::string SizeRange::str() const {
  if (!varies())
    return std::to_string(low);
  return llvm::formatv("{0}..{1}{2}", low, high, step == 1 ? "" : "/" + std::to_string(step));
}

StringRef SizeExpr::Atom::name() const {
  static constexpr StringRef names[] = {"s", "div", "min", "max", "scale", "pow2"};
  return names[static_cast<size_t>(kind)];
}

std::string SizeExpr::str(llvm::function_ref<std::string(const Atom &)> textOf) const {
  std::string text;
  for (const Term &term : terms) {
    llvm::SmallVector<std::string> factors;
    if (std::abs(term.coefficient) != 1 || term.factors.empty())
      factors.push_back(std::to_string(std::abs(term.coefficient)));
    for (const AtomRef &atom : term.factors)
      factors.push_back(textOf(*atom));
    if (term.coefficient < 0)
      text += text.empty() ? "-" : " - ";
    else if (!text.empty())
      text += " + ";
    text += llvm::join(factors, " * ");
  }
  return text.empty() ? "0" : text;
}

std::string SizeExpr::str() const {
  return str([](const Atom &atom) -> std::string {
    if (atom.kind == Kind::Symbol && atom.symbol >= firstDataSymbol)
      return llvm::formatv("d{0}<{1}..{2}>", atom.symbol - firstDataSymbol, atom.low, atom.high);
    if (atom.kind == Kind::Symbol)
      return llvm::formatv("s{0}<{1}..{2}>", atom.symbol, atom.low, atom.high);
    if (atom.kind == Kind::PowerOfTwo)
      return llvm::formatv("{0}({1})", atom.name(), atom.lhs.str());
    return llvm::formatv("{0}({1}, {2})", atom.name(), atom.lhs.str(), atom.rhs.str());
  });
}

namespace {

class SizeParser {
public:
  explicit SizeParser(StringRef text) : rest(text) {}

  std::optional<SizeExpr> whole() {
    SizeExpr size = sum();
    return isValid && rest.trim().empty() ? std::optional(size) : std::nullopt;
  }

private:
  bool take(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }
  void expect(StringRef token) { isValid &= take(token); }

  int64_t number() {
    uint64_t value = 0;
    rest = rest.ltrim();
    isValid &= !rest.consumeInteger(10, value) && value <= uint64_t{1} << 58;
    return isValid ? static_cast<int64_t>(value) : 0;
  }

  SizeExpr sum() {
    SizeExpr size = take("-") ? term() * -1 : term();
    while (isValid) {
      if (take("+"))
        size = size + term();
      else if (take("-"))
        size = size - term();
      else
        break;
    }
    return size;
  }

  SizeExpr term() {
    SizeExpr size = factor();
    while (isValid && take("*"))
      size = size * factor();
    return size;
  }

  std::pair<SizeExpr, SizeExpr> operands(bool hasSecond = true) {
    SizeExpr lhs = sum();
    if (hasSecond)
      expect(",");
    SizeExpr rhs = hasSecond && isValid ? sum() : 0;
    expect(")");
    return {lhs, rhs};
  }

  SizeExpr scaling() {
    auto [size, bits] = operands();
    auto factor = llvm::bit_cast<float>(static_cast<int32_t>(bits.asConstant().value_or(0)));
    isValid &= std::isfinite(factor) && factor > 0;
    return isValid ? scaled(size, factor) : 0;
  }

  int64_t signedNumber() { return take("-") ? -number() : number(); }

  SizeExpr symbol(unsigned first) {
    auto id = first + static_cast<unsigned>(number());
    expect("<");
    int64_t low = signedNumber();
    expect("..");
    int64_t high = signedNumber();
    expect(">");
    isValid &= low <= high;
    return isValid ? SizeExpr::symbol(id, {low, high}) : 0;
  }

  SizeExpr factor() {
    if (take("div("))
      return std::apply(std::divides(), operands());
    if (take("min("))
      return std::apply([](const auto &...sizes) { return min(sizes...); }, operands());
    if (take("max("))
      return std::apply([](const auto &...sizes) { return max(sizes...); }, operands());
    if (take("pow2("))
      return powerOfTwoAtMost(operands(/*hasSecond=*/false).first);
    if (take("scale("))
      return scaling();
    if (take("d"))
      return symbol(firstDataSymbol);
    return take("s") ? symbol(0) : number();
  }

  StringRef rest;
  bool isValid = true;
};

} // namespace

std::optional<SizeExpr> SizeExpr::parse(StringRef text) { return SizeParser(text).whole(); }

} // namespace castnn

// A size as a function of other sizes, each of which lies in a range. Free of MLIR.
#pragma once

#include "compiler/support/Arithmetic.h"

#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace castnn {

/// The multiples of `step` from `low` to `high`, which are multiples themselves.
struct SizeRange {
  SizeRange(int64_t size = 0) : low(size), high(size) {}
  SizeRange(int64_t low, int64_t high, int64_t step = 1) : low(low), high(high), step(step) {}
  bool operator==(const SizeRange &) const = default;

  bool varies() const { return low != high; }
  bool contains(int64_t size) const { return size >= low && size <= high && size % step == 0; }
  /// As the command line takes it: "7", "1..8" or "32..960/32".
  std::string str() const;

  int64_t low;
  int64_t high;
  int64_t step = 1;
};

/// Symbols from this one on are *data symbols*: a run finds their values on its way. The others are
/// sizes of the inputs.
constexpr unsigned firstDataSymbol = 1 << 20;

/// A polynomial over *symbols*, and over quotients, minima and maxima of such polynomials. It is
/// always simplified, so that a constant one is a constant.
class SizeExpr {
public:
  struct Atom;
  using AtomRef = std::shared_ptr<const Atom>;
  struct Term {
    int64_t coefficient;
    llvm::SmallVector<AtomRef, 2> factors;
  };

  SizeExpr(int64_t constant = 0);
  /// Any size in `range`. Its atom counts steps, which shows that the size is a multiple.
  static SizeExpr symbol(unsigned id, SizeRange range);
  /// Reads what `str` gives.
  static std::optional<SizeExpr> parse(llvm::StringRef text);

  friend SizeExpr operator+(const SizeExpr &lhs, const SizeExpr &rhs);
  friend SizeExpr operator*(const SizeExpr &lhs, const SizeExpr &rhs);
  friend SizeExpr operator-(const SizeExpr &lhs, const SizeExpr &rhs) { return lhs + rhs * -1; }
  /// Both round toward minus infinity. A divisor below 1 counts as 1.
  friend SizeExpr operator/(const SizeExpr &lhs, const SizeExpr &rhs);
  friend SizeExpr operator%(const SizeExpr &lhs, const SizeExpr &rhs) {
    return lhs - lhs / rhs * rhs;
  }
  /// Equal forms; see `isSame`.
  bool operator==(const SizeExpr &rhs) const;

  /// Bounds on the value, both included. They are tight unless the ranges are too large to try.
  SizeRange range() const;
  int64_t min() const { return range().low; }
  int64_t max() const { return range().high; }
  std::optional<int64_t> asConstant() const;
  bool varies() const { return !asConstant(); }
  /// The atom, if this is a multiple of one symbol's.
  const Atom *asSymbol() const;
  /// For such a size, or a constant: its range, with its step.
  SizeRange symbolRange() const;
  /// Its data symbols, in rising order.
  llvm::SmallVector<unsigned, 2> dataSymbols() const;
  bool dependsOnData() const { return !dataSymbols().empty(); }
  /// A size that is never less, and has only those data symbols that `isKnown` accepts.
  SizeExpr upperBound(llvm::function_ref<bool(unsigned)> isKnown) const;
  /// Atoms at any depth.
  int64_t complexity() const;

  /// `stepsOf` gives the value of a symbol's atom.
  int64_t evaluate(llvm::function_ref<int64_t(const Atom &)> stepsOf) const;
  /// The value for which cost models choose: two thirds up each range, on a logarithmic scale.
  int64_t typical() const;

  /// Such as "div(32 * s1<1..30> + 1, 3)".
  std::string str() const;
  /// The polynomial in C's syntax, with `textOf` each atom.
  std::string str(llvm::function_ref<std::string(const Atom &)> textOf) const;

private:
  friend struct SizeSimplifier;
  /// By falling degree, so that a constant comes last.
  std::vector<Term> terms;
};

struct SizeExpr::Atom {
  enum class Kind : uint8_t { Symbol, Quotient, Min, Max, Scaled, PowerOfTwo };
  /// The name of its function in text.
  llvm::StringRef name() const;

  Kind kind;
  SizeExpr lhs;
  /// For `Scaled`, the bits of the float.
  SizeExpr rhs;
  unsigned symbol = 0;
  int64_t low = 0;
  int64_t high = 0;
};

using SizeExprs = std::vector<SizeExpr>;

SizeExpr min(const SizeExpr &lhs, const SizeExpr &rhs);
SizeExpr max(const SizeExpr &lhs, const SizeExpr &rhs);
inline SizeExpr clamp(const SizeExpr &size, const SizeExpr &low, const SizeExpr &high) {
  return min(max(size, low), high);
}
inline SizeExpr ceilDiv(const SizeExpr &lhs, const SizeExpr &rhs) { return (lhs + rhs - 1) / rhs; }
/// `dividend / divisor` where the divisor is positive. Factors cancel even if they may be 0.
SizeExpr cancelledQuotient(const SizeExpr &dividend, const SizeExpr &divisor);
/// The product in single precision, rounded down, as Resize takes it. `factor` is positive.
SizeExpr scaled(const SizeExpr &size, float factor);
/// At least 1.
SizeExpr powerOfTwoAtMost(const SizeExpr &size);
SizeExpr productOf(llvm::ArrayRef<SizeExpr> sizes);

/// Conditions are 0 or 1.
inline SizeExpr isLess(const SizeExpr &lhs, const SizeExpr &rhs) { return clamp(rhs - lhs, 0, 1); }
SizeExpr isEqual(const SizeExpr &lhs, const SizeExpr &rhs);
inline SizeExpr select(const SizeExpr &condition, const SizeExpr &ifTrue, const SizeExpr &ifFalse) {
  return ifFalse + condition * (ifTrue - ifFalse);
}

/// Whether the two are certainly equal at all sizes.
inline bool isSame(const SizeExpr &lhs, const SizeExpr &rhs) { return (lhs - rhs).range() == 0; }

llvm::hash_code hash_value(const SizeExprs &sizes); // NOLINT(readability-identifier-naming)

} // namespace castnn

// The rules that keep a `SizeExpr` simplified, and its ranges.
#include "compiler/support/SizeExpr.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"

#include <cmath>
#include <compare>
#include <map>
#include <numeric>

namespace castnn {

using Atom = SizeExpr::Atom;
using Kind = SizeExpr::Atom::Kind;
using Term = SizeExpr::Term;
using Factors = llvm::ArrayRef<SizeExpr::AtomRef>;

/// Far above any size, and low enough that sums of a few such numbers do not overflow.
static int64_t saturatingProduct(int64_t lhs, int64_t rhs) {
  constexpr __int128 limit = int64_t{1} << 58;
  return static_cast<int64_t>(std::clamp(static_cast<__int128>(lhs) * rhs, -limit, limit));
}

static int64_t apply(Kind kind, int64_t lhs, int64_t rhs) {
  switch (kind) {
  case Kind::Quotient: return floorDiv(lhs, std::max<int64_t>(rhs, 1));
  case Kind::Min: return std::min(lhs, rhs);
  case Kind::Max: return std::max(lhs, rhs);
  case Kind::Scaled: {
    float product = static_cast<float>(lhs) * llvm::bit_cast<float>(static_cast<int32_t>(rhs));
    return static_cast<int64_t>(std::floor(std::clamp(product, -0x1p58F, 0x1p58F)));
  }
  case Kind::PowerOfTwo:
    return static_cast<int64_t>(llvm::bit_floor<uint64_t>(std::max<int64_t>(lhs, 1)));
  case Kind::Symbol: break;
  }
  llvm_unreachable("a symbol has no operands");
}

/// For a function that is monotonic in each argument.
template <typename Function>
static SizeRange overCorners(SizeRange lhs, SizeRange rhs, Function function) {
  auto [low, high] = std::minmax({function(lhs.low, rhs.low), function(lhs.low, rhs.high),
                                  function(lhs.high, rhs.low), function(lhs.high, rhs.high)});
  return {low, high};
}

/// The rewriting rules, which need to build a `SizeExpr` from its parts.
struct SizeSimplifier {
  static std::strong_ordering compare(const Atom &lhs, const Atom &rhs) {
    if (&lhs == &rhs)
      return std::strong_ordering::equal;
    auto order = std::tie(lhs.kind, lhs.symbol, lhs.low, lhs.high) <=>
                 std::tie(rhs.kind, rhs.symbol, rhs.low, rhs.high);
    order = order != 0 ? order : compare(lhs.lhs, rhs.lhs);
    return order != 0 ? order : compare(lhs.rhs, rhs.rhs);
  }

  /// Graded lexicographic order, which multiplication keeps.
  static std::strong_ordering compare(Factors lhs, Factors rhs) {
    if (lhs.size() != rhs.size())
      return rhs.size() <=> lhs.size();
    for (auto [left, right] : llvm::zip_equal(lhs, rhs))
      if (auto order = compare(*left, *right); order != 0)
        return order;
    return std::strong_ordering::equal;
  }

  static std::strong_ordering compare(const SizeExpr &lhs, const SizeExpr &rhs) {
    for (auto [left, right] : llvm::zip(lhs.terms, rhs.terms)) {
      auto order = compare(left.factors, right.factors);
      if (order != 0 || left.coefficient != right.coefficient)
        return order != 0 ? order : left.coefficient <=> right.coefficient;
    }
    return lhs.terms.size() <=> rhs.terms.size();
  }

  static bool precedes(const SizeExpr::AtomRef &lhs, const SizeExpr::AtomRef &rhs) {
    return compare(*lhs, *rhs) < 0;
  }

  static void add(SizeExpr &sum, const Term &term) {
    auto at = llvm::find_if(
        sum.terms, [&](const Term &other) { return compare(other.factors, term.factors) >= 0; });
    if (at == sum.terms.end() || compare(at->factors, term.factors) != 0)
      at = sum.terms.insert(at, {0, term.factors});
    at->coefficient += term.coefficient;
    if (at->coefficient == 0)
      sum.terms.erase(at);
  }

  static SizeExpr fromTerm(const Term &term) {
    SizeExpr result;
    add(result, term);
    return result;
  }

  static SizeExpr fromAtom(Atom atom) {
    if (atom.low == atom.high)
      return atom.low;
    return fromTerm({1, {std::make_shared<const Atom>(std::move(atom))}});
  }

  static SizeExpr function(Kind kind, const SizeExpr &lhs, const SizeExpr &rhs) {
    SizeRange range = overCorners(lhs.range(), rhs.range(), std::bind_front(apply, kind));
    return fromAtom({kind, lhs, rhs, 0, range.low, range.high});
  }

  static SizeExpr multiply(const SizeExpr &lhs, const SizeExpr &rhs) {
    SizeExpr result;
    for (const Term &left : lhs.terms) {
      for (const Term &right : rhs.terms) {
        Term term{saturatingProduct(left.coefficient, right.coefficient)};
        std::ranges::merge(left.factors, right.factors, std::back_inserter(term.factors), precedes);
        add(result, term);
      }
    }
    return result;
  }

  /// Long division, if it leaves no remainder. Coefficients are left to `byConstant`.
  static std::optional<SizeExpr> exactQuotient(SizeExpr rest, const SizeExpr &divisor) {
    const Term &lead = divisor.terms.front();
    SizeExpr quotient;
    while (!rest.terms.empty()) {
      const Term &top = rest.terms.front();
      if (top.coefficient % lead.coefficient != 0 ||
          !std::ranges::includes(top.factors, lead.factors, precedes))
        return std::nullopt;
      Term next{top.coefficient / lead.coefficient};
      std::ranges::set_difference(top.factors, lead.factors, std::back_inserter(next.factors),
                                  precedes);
      add(quotient, next);
      rest = rest - divisor * fromTerm(next);
    }
    return quotient;
  }

  static SizeExpr byConstant(const SizeExpr &dividend, int64_t divisor) {
    SizeExpr whole;
    SizeExpr rest;
    int64_t constant = 0;
    int64_t common = divisor;
    for (const Term &term : dividend.terms) {
      if (term.factors.empty()) {
        add(whole, {floorDiv(term.coefficient, divisor)});
        constant = term.coefficient - floorDiv(term.coefficient, divisor) * divisor;
      } else if (term.coefficient % divisor == 0) {
        add(whole, {term.coefficient / divisor, term.factors});
      } else {
        add(rest, term);
        common = std::gcd(common, term.coefficient);
      }
    }
    if (rest.terms.empty())
      return whole;
    for (Term &term : rest.terms)
      term.coefficient /= common;
    constant /= common;
    divisor /= common;
    const Term &first = rest.terms.front();
    if (const Atom &inner = *first.factors.front();
        rest.terms.size() == 1 && first.coefficient == 1 && first.factors.size() == 1 &&
        inner.kind == Kind::Quotient && !inner.rhs.varies())
      return whole + (inner.lhs + inner.rhs * constant) / (inner.rhs * divisor);
    return whole + function(Kind::Quotient, rest + constant, divisor);
  }

  static SizeExpr divide(const SizeExpr &dividend, const SizeExpr &divisor, bool isPositive) {
    if (std::optional<int64_t> constant = divisor.asConstant())
      return byConstant(dividend, std::max<int64_t>(*constant, 1));
    int64_t common = 0;
    for (const Term &term : divisor.terms)
      common = std::gcd(common, term.coefficient);
    if (isPositive || divisor.min() > 0)
      if (std::optional<SizeExpr> exact = exactQuotient(dividend, byConstant(divisor, common)))
        return byConstant(*exact, common);
    return function(Kind::Quotient, dividend, divisor);
  }

  /// Whether `size` is the minimum or maximum, as `kind` says, of `operand` and something else.
  static bool takesIn(Kind kind, const SizeExpr &size, const SizeExpr &operand) {
    if (size.terms.size() != 1 || size.terms[0].coefficient != 1 ||
        size.terms[0].factors.size() != 1)
      return false;
    const Atom &atom = *size.terms[0].factors[0];
    return atom.kind == kind && (atom.lhs == operand || atom.rhs == operand);
  }

  static SizeExpr extreme(Kind kind, const SizeExpr &lhs, const SizeExpr &rhs) {
    SizeRange margin = (kind == Kind::Min ? rhs - lhs : lhs - rhs).range();
    if (margin.low == 0 && margin.high == 0)
      return lhs.complexity() <= rhs.complexity() ? lhs : rhs;
    if (margin.low >= 0 || takesIn(kind, lhs, rhs))
      return lhs;
    if (margin.high <= 0 || takesIn(kind, rhs, lhs))
      return rhs;
    return compare(lhs, rhs) < 0 ? function(kind, lhs, rhs) : function(kind, rhs, lhs);
  }

  static SizeRange byIntervals(const SizeExpr &size) {
    SizeRange sum;
    for (const Term &term : size.terms) {
      SizeRange part = term.coefficient;
      for (const SizeExpr::AtomRef &atom : term.factors)
        part = overCorners(part, {atom->low, atom->high}, saturatingProduct);
      sum = {saturatingProduct(sum.low + part.low, 1), saturatingProduct(sum.high + part.high, 1)};
    }
    return sum;
  }

  static void forEachAtom(const SizeExpr &size, llvm::function_ref<void(const Atom &)> visit) {
    for (const Term &term : size.terms) {
      for (const SizeExpr::AtomRef &atom : term.factors) {
        visit(*atom);
        forEachAtom(atom->lhs, visit);
        forEachAtom(atom->rhs, visit);
      }
    }
  }

  /// A lower and an upper bound.
  using Bounds = std::pair<SizeExpr, SizeExpr>;
  using Known = llvm::function_ref<bool(unsigned)>;

  static Bounds boundsOf(const SizeExpr::AtomRef &atom, Known isKnown) {
    if (SizeExpr own = fromTerm({1, {atom}}); llvm::all_of(own.dataSymbols(), isKnown))
      return {own, own};
    auto [leftLow, leftHigh] = boundsOf(atom->lhs, isKnown);
    auto [rightLow, rightHigh] = boundsOf(atom->rhs, isKnown);
    if (atom->kind == Kind::Min || atom->kind == Kind::Max)
      return {extreme(atom->kind, leftLow, rightLow), extreme(atom->kind, leftHigh, rightHigh)};
    if (atom->kind == Kind::Quotient && (rightLow == rightHigh || leftLow.min() >= 0))
      return {leftLow / rightHigh, leftHigh / rightLow};
    return {atom->low, atom->high};
  }

  static Bounds boundsOf(const SizeExpr &size, Known isKnown) {
    Bounds sum;
    for (const Term &term : size.terms) {
      Bounds part(1, 1);
      for (const SizeExpr::AtomRef &atom : term.factors) {
        auto [low, high] = boundsOf(atom, isKnown);
        if (term.factors.size() > 1 && low.min() < 0) {
          SizeRange range = byIntervals(fromTerm({1, term.factors}));
          part = {range.low, range.high};
          break;
        }
        part = {part.first * low, part.second * high};
      }
      if (term.coefficient < 0)
        std::swap(part.first, part.second);
      sum.first = sum.first + part.first * term.coefficient;
      sum.second = sum.second + part.second * term.coefficient;
    }
    return sum;
  }

  /// Intervals do not see that two uses of one symbol move together, so all its values are tried.
  static std::optional<SizeRange> byTrying(const SizeExpr &size) {
    constexpr int64_t mostSteps = 40'000;
    llvm::SmallVector<const Atom *, 4> symbols;
    bool repeats = false;
    int64_t points = 1;
    forEachAtom(size, [&](const Atom &atom) {
      auto isKnown = [&](const Atom *other) { return other->symbol == atom.symbol; };
      if (atom.kind != Kind::Symbol)
        return;
      if (llvm::any_of(symbols, isKnown)) {
        repeats = true;
        return;
      }
      symbols.push_back(&atom);
      points = saturatingProduct(points, atom.high - atom.low + 1);
    });
    if (!repeats || saturatingProduct(points, size.complexity()) > mostSteps)
      return std::nullopt;
    SizeRange range(INT64_MAX, INT64_MIN);
    for (int64_t point = 0; point < points; ++point) {
      int64_t value = size.evaluate([&](const Atom &wanted) {
        int64_t rest = point;
        const Atom *const *symbol = symbols.begin();
        for (; (*symbol)->symbol != wanted.symbol; ++symbol)
          rest /= (*symbol)->high - (*symbol)->low + 1;
        return (*symbol)->low + rest % ((*symbol)->high - (*symbol)->low + 1);
      });
      range = {std::min(range.low, value), std::max(range.high, value)};
    }
    return range;
  }
};

SizeExpr::SizeExpr(int64_t constant) {
  if (constant != 0)
    terms.push_back({constant});
}

SizeExpr SizeExpr::symbol(unsigned id, SizeRange range) {
  return SizeSimplifier::fromAtom(
             {Kind::Symbol, 0, 0, id, range.low / range.step, range.high / range.step}) *
         range.step;
}

SizeExpr operator+(const SizeExpr &lhs, const SizeExpr &rhs) {
  SizeExpr sum = lhs;
  for (const Term &term : rhs.terms)
    SizeSimplifier::add(sum, term);
  return sum;
}

SizeExpr operator*(const SizeExpr &lhs, const SizeExpr &rhs) {
  return SizeSimplifier::multiply(lhs, rhs);
}

SizeExpr operator/(const SizeExpr &lhs, const SizeExpr &rhs) {
  return SizeSimplifier::divide(lhs, rhs, /*isPositive=*/false);
}

SizeExpr cancelledQuotient(const SizeExpr &dividend, const SizeExpr &divisor) {
  return SizeSimplifier::divide(dividend, divisor, /*isPositive=*/true);
}

bool SizeExpr::operator==(const SizeExpr &rhs) const {
  return SizeSimplifier::compare(*this, rhs) == 0;
}

SizeRange SizeExpr::range() const {
  std::optional<SizeRange> tried = SizeSimplifier::byTrying(*this);
  return tried ? *tried : SizeSimplifier::byIntervals(*this);
}

std::optional<int64_t> SizeExpr::asConstant() const {
  if (terms.empty())
    return 0;
  return terms[0].factors.empty() ? std::optional(terms[0].coefficient) : std::nullopt;
}

const Atom *SizeExpr::asSymbol() const {
  bool isMultiple = terms.size() == 1 && terms[0].factors.size() == 1;
  return isMultiple && terms[0].factors[0]->kind == Kind::Symbol ? &*terms[0].factors[0] : nullptr;
}

SizeRange SizeExpr::symbolRange() const {
  SizeRange values = range();
  values.step = asSymbol() ? terms[0].coefficient : 1;
  return values;
}

llvm::SmallVector<unsigned, 2> SizeExpr::dataSymbols() const {
  llvm::SmallVector<unsigned, 2> symbols;
  SizeSimplifier::forEachAtom(*this, [&](const Atom &atom) {
    if (atom.kind == Kind::Symbol && atom.symbol >= firstDataSymbol)
      symbols.push_back(atom.symbol);
  });
  llvm::sort(symbols);
  symbols.erase(llvm::unique(symbols), symbols.end());
  return symbols;
}

SizeExpr SizeExpr::upperBound(llvm::function_ref<bool(unsigned)> isKnown) const {
  if (llvm::all_of(dataSymbols(), isKnown))
    return *this;
  return castnn::min(SizeSimplifier::boundsOf(*this, isKnown).second, max());
}

int64_t SizeExpr::complexity() const {
  int64_t count = 0;
  SizeSimplifier::forEachAtom(*this, [&](const Atom &) { ++count; });
  return count;
}

int64_t SizeExpr::evaluate(llvm::function_ref<int64_t(const Atom &)> stepsOf) const {
  int64_t sum = 0;
  for (const Term &term : terms) {
    int64_t value = term.coefficient;
    for (const AtomRef &atom : term.factors)
      value = saturatingProduct(
          value, atom->kind == Kind::Symbol
                     ? stepsOf(*atom)
                     : apply(atom->kind, atom->lhs.evaluate(stepsOf), atom->rhs.evaluate(stepsOf)));
    sum = saturatingProduct(sum + value, 1);
  }
  return sum;
}

int64_t SizeExpr::typical() const {
  return evaluate([](const Atom &symbol) {
    auto high = static_cast<double>(symbol.high);
    return std::llround(std::cbrt(std::max(static_cast<double>(symbol.low), 1.0) * high * high));
  });
}

SizeExpr min(const SizeExpr &lhs, const SizeExpr &rhs) {
  return SizeSimplifier::extreme(Kind::Min, lhs, rhs);
}

SizeExpr max(const SizeExpr &lhs, const SizeExpr &rhs) {
  return SizeSimplifier::extreme(Kind::Max, lhs, rhs);
}

SizeExpr scaled(const SizeExpr &size, float factor) {
  // A factor of few bits, such as 2 or 0.75, multiplies without rounding.
  constexpr float mostExactInteger = 0x1p24F;
  SizeRange range = size.range();
  auto magnitude = static_cast<float>(std::max(range.high, -range.low));
  for (int64_t denominator = 1; denominator <= 1024; denominator *= 2)
    if (float numerator = factor * static_cast<float>(denominator);
        numerator == std::floor(numerator) && numerator * (magnitude + 1) < mostExactInteger)
      return size * static_cast<int64_t>(numerator) / denominator;
  return SizeSimplifier::function(Kind::Scaled, size, llvm::bit_cast<int32_t>(factor));
}

SizeExpr powerOfTwoAtMost(const SizeExpr &size) {
  return SizeSimplifier::function(Kind::PowerOfTwo, size, 0);
}

SizeExpr productOf(llvm::ArrayRef<SizeExpr> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), SizeExpr(1), std::multiplies());
}

SizeExpr isEqual(const SizeExpr &lhs, const SizeExpr &rhs) {
  SizeExpr equal = SizeExpr(1) - min(max(lhs - rhs, rhs - lhs), 1);
  SizeRange range = equal.range();
  return range.varies() ? equal : range.low;
}

llvm::hash_code hash_value(const SizeExprs &sizes) {
  llvm::hash_code hash(0);
  for (const SizeExpr &size : sizes)
    hash = llvm::hash_combine(hash, size.typical(), size.complexity());
  return hash;
}

} // namespace castnn

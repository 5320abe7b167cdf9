// The rules that keep an `Index` simplified.
#include "compiler/support/Index.h"

#include "llvm/ADT/STLExtras.h"

#include <algorithm>
#include <compare>
#include <numeric>
#include <tuple>

namespace castnn {

using Atom = Index::Atom;
using Kind = Index::Atom::Kind;
using Term = Index::Term;

static std::strong_ordering compare(const Index &lhs, const Index &rhs);

static std::strong_ordering compare(const Atom &lhs, const Atom &rhs) {
  if (&lhs == &rhs)
    return std::strong_ordering::equal;
  auto order = std::tie(lhs.id, lhs.kind, lhs.divisor) <=> std::tie(rhs.id, rhs.kind, rhs.divisor);
  return order != 0 ? order : compare(lhs.dividend, rhs.dividend);
}

static std::strong_ordering compare(const Index &lhs, const Index &rhs) {
  if (auto order = std::pair(lhs.terms().size(), lhs.constant()) <=>
                   std::pair(rhs.terms().size(), rhs.constant());
      order != 0)
    return order;
  for (auto [left, right] : llvm::zip(lhs.terms(), rhs.terms())) {
    if (left.coefficient != right.coefficient)
      return left.coefficient <=> right.coefficient;
    if (auto order = compare(*left.atom, *right.atom); order != 0)
      return order;
  }
  return std::strong_ordering::equal;
}

/// The rewriting rules, which need to build an `Index` from its parts.
struct IndexSimplifier {
  static Index fromTerm(Term term) {
    Index result;
    result.termList.push_back(std::move(term));
    return result;
  }

  static Index fromAtom(Atom atom) {
    if (atom.min >= atom.max)
      return atom.min;
    return fromTerm({1, std::make_shared<const Atom>(std::move(atom))});
  }

  static Index quotientAtom(const Index &dividend, int64_t divisor) {
    return fromAtom({Kind::Quotient, dividend.terms().back().atom->id,
                     floorDiv(dividend.min(), divisor), floorDiv(dividend.max(), divisor), dividend,
                     divisor});
  }

  static Index remainderAtom(const Index &dividend, int64_t divisor) {
    return fromAtom(
        {Kind::Remainder, dividend.terms().back().atom->id, 0, divisor - 1, dividend, divisor});
  }

  /// `lhs + rhs * factor`, merging equal atoms and nothing more.
  static Index addScaled(const Index &lhs, const Index &rhs, int64_t factor) {
    Index result = lhs;
    result.constantPart += rhs.constantPart * factor;
    for (const Term &term : rhs.termList) {
      auto at = llvm::find_if(result.termList, [&](const Term &other) {
        return compare(*other.atom, *term.atom) >= 0;
      });
      if (at == result.termList.end() || compare(*at->atom, *term.atom) != 0)
        at = result.termList.insert(at, {0, term.atom});
      at->coefficient += term.coefficient * factor;
      if (at->coefficient == 0)
        result.termList.erase(at);
    }
    return result;
  }

  /// Writes the remainder `term` of `sum` as `x - x / d * d`, which may cancel against quotients.
  static Index expandRemainder(const Index &sum, const Term &term) {
    const Atom &atom = *term.atom;
    Index result = addScaled(addScaled(sum, fromTerm(term), -1), atom.dividend, term.coefficient);
    return addScaled(result, atom.dividend / atom.divisor, -term.coefficient * atom.divisor);
  }

  /// Writes `x - x / d * d` as a remainder, whose range is tighter.
  static Index formRemainders(const Index &sum) {
    for (const Term &term : sum.termList) {
      const Atom &atom = *term.atom;
      if (atom.kind != Kind::Quotient || term.coefficient % atom.divisor != 0)
        continue;
      int64_t factor = -term.coefficient / atom.divisor;
      Index rest = addScaled(addScaled(sum, fromTerm(term), -1), atom.dividend, -factor);
      if (rest.termList.size() + 1 + atom.dividend.termList.size() == sum.termList.size())
        return formRemainders(addScaled(rest, remainderAtom(atom.dividend, atom.divisor), factor));
    }
    return sum;
  }

  static bool isLooser(const Index &lhs, const Index &rhs) {
    return lhs.min() < rhs.min() || lhs.max() > rhs.max();
  }

  /// Puts back together what `delinearize` took apart.
  static Index recombine(const Index &sum) {
    int64_t divisions = sum.countDivisions();
    if (divisions < 2)
      return sum;
    Index allExpanded = sum;
    for (const Term &term : sum.termList) {
      if (term.atom->kind != Kind::Remainder)
        continue;
      // A looser range would hide from a later division that the sum is made of digits.
      if (Index expanded = expandRemainder(sum, term);
          expanded.countDivisions() < divisions && !isLooser(formRemainders(expanded), sum))
        return recombine(formRemainders(expanded));
      allExpanded = expandRemainder(allExpanded, term);
    }
    Index formed = allExpanded.countDivisions() < divisions ? formRemainders(allExpanded) : sum;
    return isLooser(formed, sum) ? sum : formed;
  }

  /// `index` as `multiple * divisor + rest`, where no coefficient of `rest` is divisible and its
  /// least value is in [0, divisor).
  static std::pair<Index, Index> split(const Index &index, int64_t divisor) {
    Index multiple;
    Index rest = index.constantPart;
    for (const Term &term : index.termList) {
      if (term.coefficient % divisor == 0)
        multiple.termList.push_back({term.coefficient / divisor, term.atom});
      else
        rest.termList.push_back(term);
    }
    multiple.constantPart = floorDiv(rest.min(), divisor);
    rest.constantPart -= multiple.constantPart * divisor;
    return {multiple, rest};
  }

  /// The largest factor of `divisor` by which `index` divides with no carry from its low terms.
  static int64_t carryFreeFactor(const Index &index, int64_t divisor) {
    int64_t best = 1;
    for (const Term &term : index.termList) {
      int64_t factor = std::gcd(term.coefficient, divisor);
      if (factor > best && split(index, factor).second.max() < factor)
        best = factor;
    }
    return best;
  }

  static Index quotient(const Index &index, int64_t divisor) {
    auto [multiple, rest] = split(index, divisor);
    if (rest.max() < divisor)
      return multiple;
    if (int64_t factor = carryFreeFactor(rest, divisor); factor > 1)
      return addScaled(multiple, split(rest, factor).first / (divisor / factor), 1);
    const Term &only = rest.termList.front();
    if (rest.termList.size() == 1 && only.coefficient == 1) {
      const Atom &atom = *only.atom;
      if (atom.kind == Kind::Quotient)
        return addScaled(
            multiple, (atom.dividend + rest.constantPart * atom.divisor) / (atom.divisor * divisor),
            1);
      if (atom.kind == Kind::Remainder && atom.divisor % divisor == 0 && rest.constantPart == 0)
        return addScaled(multiple, atom.dividend / divisor % (atom.divisor / divisor), 1);
    }
    return addScaled(multiple, quotientAtom(rest, divisor), 1);
  }

  static Index remainder(const Index &index, int64_t divisor) {
    Index rest = split(index, divisor).second;
    if (rest.max() < divisor)
      return rest;
    if (int64_t factor = carryFreeFactor(rest, divisor); factor > 1) {
      auto [high, low] = split(rest, factor);
      return addScaled(low, high % (divisor / factor), factor);
    }
    for (const Term &term : rest.termList)
      if (term.atom->kind == Kind::Remainder &&
          term.coefficient * term.atom->divisor % divisor == 0)
        return addScaled(addScaled(rest, fromTerm(term), -1), term.atom->dividend,
                         term.coefficient) %
               divisor;
    return remainderAtom(rest, divisor);
  }
};

Index Index::variable(unsigned id, int64_t min, int64_t max) {
  return IndexSimplifier::fromAtom({Kind::Variable, id, min, max, 0, 1});
}

Index operator+(const Index &lhs, const Index &rhs) {
  Index sum = IndexSimplifier::addScaled(lhs, rhs, 1);
  return lhs.termList.empty() || rhs.termList.empty() ? sum : IndexSimplifier::recombine(sum);
}

Index operator*(const Index &lhs, int64_t factor) {
  return IndexSimplifier::addScaled(0, lhs, factor);
}

Index operator/(const Index &lhs, int64_t divisor) {
  assert(divisor > 0 && "an index is divided by a size");
  return IndexSimplifier::quotient(lhs, divisor);
}

Index operator%(const Index &lhs, int64_t divisor) {
  assert(divisor > 0 && "an index is divided by a size");
  return IndexSimplifier::remainder(lhs, divisor);
}

bool Index::operator==(const Index &rhs) const { return compare(*this, rhs) == 0; }

int64_t Index::min() const {
  int64_t bound = constantPart;
  for (const Term &term : termList)
    bound += term.coefficient * (term.coefficient > 0 ? term.atom->min : term.atom->max);
  return bound;
}

int64_t Index::max() const {
  int64_t bound = constantPart;
  for (const Term &term : termList)
    bound += term.coefficient * (term.coefficient > 0 ? term.atom->max : term.atom->min);
  return bound;
}

std::optional<int64_t> Index::asConstant() const {
  return termList.empty() ? std::optional(constantPart) : std::nullopt;
}

bool Index::dependsOn(unsigned id) const { return strideOf(id) != 0; }

bool Index::dependsOnlyOnFirst(size_t count) const {
  return termList.empty() || termList.back().atom->id < count;
}

int64_t Index::countDivisions() const {
  int64_t count = 0;
  for (const Term &term : termList)
    if (term.atom->kind != Kind::Variable)
      count += 1 + term.atom->dividend.countDivisions();
  return count;
}

std::optional<int64_t> Index::strideOf(unsigned id) const {
  int64_t stride = 0;
  for (const Term &term : termList) {
    if (term.atom->kind == Kind::Variable && term.atom->id == id)
      stride = term.coefficient;
    else if (term.atom->dividend.dependsOn(id))
      return std::nullopt;
  }
  return stride;
}

std::optional<Shape> Index::strides(unsigned count) const {
  Shape result;
  for (unsigned id = 0; id < count; ++id) {
    std::optional<int64_t> stride = strideOf(id);
    if (!stride)
      return std::nullopt;
    result.push_back(*stride);
  }
  return result;
}

Index Index::substitute(llvm::function_ref<Index(const Atom &)> replace) const {
  Index result = constantPart;
  for (const auto &[coefficient, atom] : termList) {
    Index value =
        atom->kind == Kind::Variable ? replace(*atom) : atom->dividend.substitute(replace);
    if (atom->kind == Kind::Quotient)
      value = value / atom->divisor;
    else if (atom->kind == Kind::Remainder)
      value = value % atom->divisor;
    result = IndexSimplifier::addScaled(result, value, coefficient);
  }
  return IndexSimplifier::recombine(result);
}

Index Index::substitute(llvm::ArrayRef<Index> values) const {
  return substitute([&](const Atom &variable) { return values[variable.id]; });
}

int64_t Index::evaluate(llvm::ArrayRef<int64_t> values) const {
  int64_t result = constantPart;
  for (const auto &[coefficient, atom] : termList) {
    int64_t value =
        atom->kind == Kind::Variable ? values[atom->id] : atom->dividend.evaluate(values);
    if (atom->kind == Kind::Quotient)
      value = floorDiv(value, atom->divisor);
    else if (atom->kind == Kind::Remainder)
      value -= floorDiv(value, atom->divisor) * atom->divisor;
    result += coefficient * value;
  }
  return result;
}

std::string Index::str() const {
  std::string text;
  for (const auto &[coefficient, atom] : termList) {
    if (!text.empty())
      text += " + ";
    if (atom->kind == Kind::Variable)
      text += "d" + std::to_string(atom->id);
    else
      text += "(" + atom->dividend.str() + (atom->kind == Kind::Quotient ? ") / " : ") % ") +
              std::to_string(atom->divisor);
    if (coefficient != 1)
      text += " * " + std::to_string(coefficient);
  }
  if (text.empty() || constantPart != 0)
    text += (text.empty() ? "" : " + ") + std::to_string(constantPart);
  return text;
}

Indices domainIndices(llvm::ArrayRef<int64_t> shape) {
  Indices indices;
  for (auto [dim, size] : llvm::enumerate(shape))
    indices.push_back(Index::variable(dim, 0, size - 1));
  return indices;
}

Index dot(llvm::ArrayRef<Index> indices, llvm::ArrayRef<int64_t> strides) {
  Index sum;
  for (auto [index, stride] : llvm::zip_equal(indices, strides))
    sum = IndexSimplifier::addScaled(sum, index, stride);
  return IndexSimplifier::recombine(sum);
}

Index linearize(llvm::ArrayRef<Index> indices, llvm::ArrayRef<int64_t> shape) {
  return dot(indices, denseStrides(shape));
}

Indices delinearize(const Index &position, llvm::ArrayRef<int64_t> shape) {
  Indices indices(shape.size());
  if (product(shape) == 0)
    return indices;
  Shape strides = denseStrides(shape);
  for (auto [index, size, stride] : llvm::zip_equal(indices, shape, strides)) {
    // The position lies within the shape, whatever its bounds say, so the first size never wraps.
    if (size > 1)
      index = size * stride == product(shape) ? position / stride : position / stride % size;
  }
  return indices;
}

bool isInside(llvm::ArrayRef<Index> at, llvm::ArrayRef<int64_t> shape) {
  for (auto [index, size] : llvm::zip_equal(at, shape))
    if (index.min() < 0 || index.max() >= size)
      return false;
  return true;
}

Indices substitute(llvm::ArrayRef<Index> indices, llvm::ArrayRef<Index> values) {
  Indices result;
  for (const Index &index : indices)
    result.push_back(index.substitute(values));
  return result;
}

} // namespace castnn

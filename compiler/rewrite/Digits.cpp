// Splits coordinates until the divisions in an offset disappear.
#include "compiler/rewrite/Digits.h"

#include "llvm/ADT/STLExtras.h"

namespace castnn {

using llvm::ArrayRef;
using llvm::SmallVector;

static Shape sizesOf(ArrayRef<Digit> digits) {
  Shape sizes;
  for (const Digit &digit : digits)
    sizes.push_back(digit.size);
  return sizes;
}

static Indices coordinatesFrom(ArrayRef<Digit> digits, ArrayRef<Index> values, size_t rank) {
  Indices coordinates(rank);
  for (auto [digit, value] : llvm::zip_equal(digits, values))
    coordinates[digit.dim] += value * digit.weight;
  return coordinates;
}

/// Splits one digit at a point where a division in `index` cuts it; false if there is none.
static bool splitOne(const Index &index, SmallVector<Digit, 6> &digits) {
  for (const Index::Term &division : index.terms()) {
    const Index::Atom &atom = *division.atom;
    if (splitOne(atom.dividend, digits))
      return true;
    for (const auto &[coefficient, part] : atom.dividend.terms()) {
      if (part->kind != Index::Atom::Kind::Variable || atom.divisor % coefficient != 0)
        continue;
      int64_t low = atom.divisor / std::abs(coefficient);
      Digit whole = digits[part->id];
      if (low == 1 || low >= whole.size || whole.size % low != 0)
        continue;
      digits[part->id].size = low;
      digits.insert(digits.begin() + part->id, {whole.dim, whole.weight * low, whole.size / low});
      return true;
    }
  }
  return false;
}

/// The least coefficient of a term that depends on variable `id`.
static int64_t approximateStride(const Index &index, unsigned id) {
  int64_t least = INT64_MAX;
  for (const auto &[coefficient, atom] : index.terms())
    if (atom->kind == Index::Atom::Kind::Variable ? atom->id == id : atom->dividend.dependsOn(id))
      least = std::min(least, std::abs(coefficient));
  return least;
}

/// Fills `digits`, and gives `at` in terms of them.
static Indices refine(ArrayRef<Index> at, ArrayRef<int64_t> domain, SmallVector<Digit, 6> &digits) {
  for (auto [dim, size] : llvm::enumerate(domain))
    if (size != 1)
      digits.push_back({static_cast<unsigned>(dim), 1, size});
  Indices refined;
  do {
    Indices values = domainIndices(sizesOf(digits));
    refined = substitute(at, coordinatesFrom(digits, values, domain.size()));
  } while (llvm::any_of(refined, [&](const Index &index) { return splitOne(index, digits); }));
  return refined;
}

bool hasNestedDivision(const Index &index) {
  return llvm::any_of(index.terms(), [](const Index::Term &term) {
    return llvm::any_of(term.atom->dividend.terms(), [](const Index::Term &inner) {
      return inner.atom->kind != Index::Atom::Kind::Variable;
    });
  });
}

Indices untangle(ArrayRef<Index> at, ArrayRef<int64_t> domain) {
  if (llvm::none_of(at, hasNestedDivision))
    return Indices(at);
  SmallVector<Digit, 6> digits;
  Indices refined = refine(at, domain, digits);
  if (!llvm::all_of(refined, [&](const Index &index) { return index.strides(digits.size()); }))
    return Indices(at);
  Indices coordinates = domainIndices(domain);
  Indices values;
  for (const Digit &digit : digits)
    values.push_back(coordinates[digit.dim] / digit.weight % digit.size);
  return substitute(refined, values);
}

Digits digitsOf(const Index &offset, ArrayRef<int64_t> domain) {
  Digits result;
  SmallVector<Digit, 6> &digits = result.digits;
  Index refined = refine(offset, domain, digits).front();

  for (auto [id, digit] : llvm::enumerate(digits)) {
    std::optional<int64_t> stride = refined.strideOf(id);
    digit.stride = stride ? *stride : approximateStride(refined, id);
    result.isLinear &= stride.has_value();
  }
  return result;
}

bool sortByStride(llvm::MutableArrayRef<Digit> digits) {
  SmallVector<std::pair<int64_t, size_t>> keyed;
  int64_t key = INT64_MAX;
  for (const Digit &digit : digits) {
    key = digit.stride == 0 ? key : std::abs(digit.stride);
    keyed.emplace_back(-key, keyed.size());
  }
  if (llvm::is_sorted(keyed))
    return false;
  llvm::sort(keyed);
  SmallVector<Digit> unsorted(digits);
  for (auto [digit, entry] : llvm::zip_equal(digits, keyed))
    digit = unsorted[entry.second];
  return true;
}

bool splitsIntoLongRuns(const Digits &split) {
  constexpr int64_t longRun = 8;
  ArrayRef<Digit> digits = split.digits;
  return split.isLinear && digits.size() > 1 && digits.end()[-2].dim == digits.back().dim &&
         digits.end()[-2].stride != digits.back().stride * digits.back().size &&
         digits.back().size >= longRun;
}

DomainChange changeDomain(ArrayRef<int64_t> domain, ArrayRef<Digit> digits) {
  SmallVector<Digit> joined;
  for (const Digit &digit : digits) {
    if (!joined.empty() && joined.back().dim == digit.dim &&
        joined.back().weight == digit.weight * digit.size &&
        joined.back().stride == digit.stride * digit.size)
      joined.back() = {digit.dim, digit.weight, joined.back().size * digit.size, digit.stride};
    else
      joined.push_back(digit);
  }
  DomainChange change{sizesOf(joined)};
  change.oldIndices = coordinatesFrom(joined, domainIndices(change.shape), domain.size());
  Indices old = domainIndices(domain);
  for (const Digit &digit : joined)
    change.newIndices.push_back(old[digit.dim] / digit.weight % digit.size);
  return change;
}

std::optional<Indices> invert(ArrayRef<Index> at, ArrayRef<int64_t> domain,
                              ArrayRef<int64_t> shape) {
  if (product(domain) != product(shape) || product(shape) == 0)
    return std::nullopt;
  Index offset = linearize(at, shape);
  auto [digits, isLinear] = digitsOf(offset, domain);
  if (!isLinear || offset.evaluate(Shape(domain.size(), 0)) != 0)
    return std::nullopt;
  sortByStride(digits);
  Shape sizes = sizesOf(digits);
  for (auto [digit, stride] : llvm::zip_equal(digits, denseStrides(sizes)))
    if (digit.stride != stride)
      return std::nullopt;
  Indices values = delinearize(linearize(domainIndices(shape), shape), sizes);
  return coordinatesFrom(digits, values, domain.size());
}

} // namespace castnn

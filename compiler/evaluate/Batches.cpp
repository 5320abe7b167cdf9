// Splits a domain into batches, and turns an `Index` into steps.
#include "compiler/evaluate/Batches.h"

namespace castnn {

/// Enough lanes to hide the cost of dispatch, and few enough that columns stay in the cache.
constexpr int64_t maxLanes = 512;

Batches::Batches(llvm::ArrayRef<int64_t> sizes) : domain(sizes) {
  if (domain.empty())
    domain.push_back(1);
  origin.assign(domain.size(), 0);
  if (product(domain) == 0)
    return;
  for (runDim = domain.size() - 1; runDim > 0 && innerSize * domain[runDim] <= maxLanes; --runDim)
    innerSize *= domain[runDim];
  runLength = std::min(domain[runDim], maxLanes / innerSize);
}

bool Batches::next() {
  if (laneCount > 0) {
    firstPosition += laneCount;
    origin[runDim] += runLength;
    for (size_t dim = runDim; dim > 0 && origin[dim] >= domain[dim]; --dim) {
      origin[dim] = 0;
      ++origin[dim - 1];
    }
  }
  laneCount = std::min(runLength, domain[runDim] - origin[runDim]) * innerSize;
  return firstPosition < product(domain);
}

Lane *Batches::newColumn(Lane initial) {
  return columns.emplace_back(runLength * innerSize, initial).data();
}

void Batches::addTerm(Lane *sum, const Index::Term &term, const Lane *operand, Steps &steps) {
  steps.emplace_back([this, sum, operand, factor = term.coefficient, kind = term.atom->kind,
                      divisor = term.atom->divisor] {
    for (int64_t lane = 0, count = laneCount; lane < count; ++lane) {
      int64_t value = operand[lane].integer;
      if (kind == Index::Atom::Kind::Quotient)
        value = floorDiv(value, divisor);
      else if (kind == Index::Atom::Kind::Remainder)
        value = value % divisor + (value % divisor < 0 ? divisor : 0);
      // A lane that is switched off may hold any index, so this must be free to wrap.
      sum[lane].integer =
          static_cast<int64_t>(sum[lane].integer + static_cast<uint64_t>(value) * factor);
    }
  });
}

int64_t Batches::baseOf(const Shape &strides) const {
  int64_t base = 0;
  for (size_t dim = 0; dim <= runDim; ++dim)
    base += origin[dim] * strides[dim];
  return base;
}

bool Batches::loadInRuns(const Index &offset, const char *elements, LaneFormat format, Lane *lanes,
                         Steps &steps) {
  std::optional<Shape> strides = offset.strides(domain.size());
  Shape dense = denseStrides(domain);
  auto stepsBy = [&](int64_t step) {
    for (size_t dim = runDim; dim < domain.size(); ++dim)
      if ((dim == runDim ? runLength : domain[dim]) > 1 && (*strides)[dim] != step * dense[dim])
        return false;
    return true;
  };
  if (!strides || !(stepsBy(0) || stepsBy(1)))
    return false;
  steps.emplace_back([this, elements, format, lanes, start = offset.constant(), strides = *strides,
                      isSplat = stepsBy(0)] {
    if (isSplat)
      std::fill_n(lanes, laneCount, format.load(elements, start + baseOf(strides)));
    else
      format.load(lanes, elements, start + baseOf(strides), laneCount);
  });
  return true;
}

const Lane *Batches::compile(const Index &index, Steps &steps) {
  Shape strides(domain.size(), 0);
  for (const auto &[coefficient, atom] : index.terms())
    if (atom->kind == Index::Atom::Kind::Variable)
      strides[atom->id] = coefficient;

  Lane *pattern = newColumn({.integer = index.constant()});
  int64_t filled = 1;
  for (size_t dim = domain.size(); dim-- > runDim && product(domain) > 0;) {
    int64_t size = filled * (dim == runDim ? runLength : domain[dim]);
    for (int64_t lane = filled; lane < size; ++lane)
      pattern[lane].integer = pattern[lane - filled].integer + strides[dim];
    filled = size;
  }

  Lane *sum = newColumn();
  steps.emplace_back([this, sum, pattern, strides] {
    int64_t base = baseOf(strides);
    for (int64_t lane = 0, count = laneCount; lane < count; ++lane)
      sum[lane].integer = base + pattern[lane].integer;
  });
  for (const Index::Term &term : index.terms())
    if (term.atom->kind != Index::Atom::Kind::Variable)
      addTerm(sum, term, compile(term.atom->dividend, steps), steps);
  return sum;
}

const Lane *Batches::compile(const Index &index, llvm::ArrayRef<const Lane *> variables,
                             Steps &steps) {
  Lane *sum = newColumn();
  steps.emplace_back(
      [this, sum, start = index.constant()] { std::fill_n(sum, laneCount, Lane{start}); });
  for (const Index::Term &term : index.terms()) {
    bool isVariable = term.atom->kind == Index::Atom::Kind::Variable;
    addTerm(sum, term,
            isVariable ? variables[term.atom->id] : compile(term.atom->dividend, variables, steps),
            steps);
  }
  return sum;
}

} // namespace castnn

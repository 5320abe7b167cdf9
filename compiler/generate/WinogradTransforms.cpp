#include "compiler/generate/WinogradTransforms.h"

#include <cmath>

namespace castnn {
namespace {

struct Scaled {
  double factor;
  Val value;
};

using Transform = Vals (*)(const Matrix &, const Vals &);

} // namespace

static Val addScaled(Val sum, const Scaled &term) {
  if (std::abs(term.factor) == 1)
    return term.factor > 0 ? sum + term.value : sum - term.value;
  return fma(term.value, sum.like(term.factor), sum);
}

/// The sum of `terms`, with the factor of one of them left to apply, which saves a multiplication.
static Scaled sumOf(llvm::SmallVector<Scaled> terms) {
  llvm::erase_if(terms, [](const Scaled &term) { return term.factor == 0; });
  auto *unit = llvm::find_if(terms, [](const Scaled &term) { return term.factor == 1; });
  if (unit != terms.end())
    std::swap(*unit, terms.front());
  Scaled sum = terms.front();
  for (const Scaled &term : llvm::drop_begin(terms))
    sum.value = addScaled(sum.value, {term.factor / sum.factor, term.value});
  return sum;
}

static Val applied(const Scaled &scaled) {
  return scaled.factor == 1 ? scaled.value : scaled.value * scaled.factor;
}

/// The terms `first`, `first + step`, ... of a row's dot product with `values`.
static Scaled partialProduct(const std::vector<double> &row, const Vals &values, size_t first,
                             size_t step) {
  llvm::SmallVector<Scaled> terms;
  for (size_t column = first; column < row.size(); column += step)
    terms.push_back({row[column], values[column]});
  return sumOf(terms);
}

/// The rows of the points `p` and `-p` are the sum and the difference of the same even and odd
/// parts.
static Vals transformInputLine(const Matrix &matrix, const Vals &values) {
  Vals result = {applied(partialProduct(matrix.front(), values, 0, 1))};
  for (size_t row = 1; row + 1 < matrix.size(); row += 2) {
    Val even = applied(partialProduct(matrix[row], values, 0, 2));
    Scaled odd = partialProduct(matrix[row], values, 1, 2);
    result.push_back(addScaled(even, odd));
    result.push_back(addScaled(even, {-odd.factor, odd.value}));
  }
  if (result.size() < matrix.size())
    result.push_back(applied(partialProduct(matrix.back(), values, 0, 1)));
  return result;
}

/// Even powers of `p` and `-p` need only the sum of their values, and odd ones the difference.
static Vals transformOutputLine(const Matrix &matrix, const Vals &values) {
  std::array<Vals, 2> pairs;
  for (size_t point = 1; point + 1 < values.size(); point += 2) {
    pairs[0].push_back(values[point] + values[point + 1]);
    pairs[1].push_back(values[point] - values[point + 1]);
  }
  Vals result;
  for (auto [power, row] : llvm::enumerate(matrix)) {
    llvm::SmallVector<Scaled> terms = {{row.front(), values.front()}};
    if (values.size() % 2 == 0)
      terms.push_back({row.back(), values.back()});
    for (auto [pair, value] : llvm::enumerate(pairs[power % 2]))
      terms.push_back({row[2 * pair + 1], value});
    result.push_back(applied(sumOf(terms)));
  }
  return result;
}

static void transformGrid(const Matrix &down, const Matrix &across, Transform line,
                          GridSource source, GridSink sink) {
  llvm::SmallVector<Vals> rows(down.size());
  for (int64_t column = 0; column < std::ssize(across.front()); ++column) {
    Vals values;
    for (int64_t row = 0; row < std::ssize(down.front()); ++row)
      values.push_back(source(row, column));
    for (auto [row, value] : llvm::zip_equal(rows, line(down, values)))
      row.push_back(value);
  }
  for (auto [number, row] : llvm::enumerate(rows))
    sink(static_cast<int64_t>(number), line(across, row));
}

void transformPatch(const GridMatrices &matrices, GridSource source, GridSink sink) {
  transformGrid(matrices.down.input, matrices.across.input, transformInputLine, source, sink);
}

void transformTaps(const GridMatrices &matrices, GridSource source, GridSink sink) {
  transformGrid(matrices.down.filter, matrices.across.filter, transformInputLine, source, sink);
}

void transformAccumulators(const GridMatrices &matrices, GridSource source, GridSink sink) {
  transformGrid(matrices.down.output, matrices.across.output, transformOutputLine, source, sink);
}

} // namespace castnn

#include "compiler/import/ml/Splits.h"

#include <map>

namespace castnn::onnx {
namespace {

using Mode = Forest::Mode;
using llvm::APFloat;

/// A test as runs of keys: run `i` ends at `ends[i]`, and the last has no end.
struct Runs {
  llvm::SmallVector<uint64_t> ends;
  llvm::SmallVector<int64_t> children;
};

class Splitter {
public:
  Splitter(const Forest &forest, DType dtype)
      : forest(forest),
        format(dtype == DType::Double ? APFloat::IEEEdouble() : APFloat::IEEEsingle()) {}

  Splits run() && {
    result.splits.resize(forest.nodes.size());
    result.columns.emplace_back();
    std::vector<bool> isReached(forest.nodes.size());
    for (std::vector<int64_t> pending = forest.roots; !pending.empty();) {
      int64_t position = pending.back();
      pending.pop_back();
      if (isReached[position] || forest.nodes[position].mode == Mode::Leaf)
        continue;
      isReached[position] = true;
      Forest::TreeNode test = joinEqualities(forest.nodes[position]);
      Splits::Split first = splitsOfTest(test);
      result.splits[position] = first;
      llvm::append_values(pending, test.ifTrue, test.ifFalse);
    }
    return std::move(result);
  }

private:
  /// LightGBM's exporter writes a set of categories as a chain of tests for equality.
  Forest::TreeNode joinEqualities(Forest::TreeNode test) const {
    // This also ends a chain that is a cycle.
    constexpr size_t mostJoined = 1024;
    while (test.mode == Mode::Equal && test.values.size() < mostJoined) {
      const Forest::TreeNode &next = forest.nodes[test.ifFalse];
      if (next.mode != Mode::Equal || next.feature != test.feature || next.ifTrue != test.ifTrue)
        break;
      test.values.push_back(next.values.front());
      test.missingIsTrue |= next.missingIsTrue;
      test.ifFalse = next.ifFalse;
    }
    return test;
  }

  /// That of the nearest feature at or beside `value`. The two zeros are equal, and neighbours.
  uint64_t keyOf(double value, APFloat::roundingMode direction) const {
    APFloat number(value);
    bool losesDigits = false;
    number.convert(format, direction, &losesDigits);
    if (number.isZero())
      number = APFloat::getZero(format, /*Negative=*/direction == APFloat::rmTowardPositive);
    llvm::APInt bits = number.bitcastToAPInt();
    return (bits.isNegative() ? ~bits : bits | llvm::APInt::getSignMask(bits.getBitWidth()))
        .getZExtValue();
  }

  /// A test's answer changes at the end of each run.
  Runs runsOf(const Forest::TreeNode &test) const {
    Runs runs;
    llvm::SmallVector<double, 1> values = test.values;
    llvm::erase_if(values, [](double value) { return std::isnan(value); });
    llvm::sort(values);
    values.erase(llvm::unique(values), values.end());
    for (double value : values) {
      if (test.mode != Mode::AtMost && test.mode != Mode::Above)
        runs.ends.push_back(keyOf(value, APFloat::rmTowardPositive) - 1);
      if (test.mode != Mode::Below && test.mode != Mode::AtLeast)
        runs.ends.push_back(keyOf(value, APFloat::rmTowardNegative));
    }
    bool holds = test.mode == Mode::NotEqual ||
                 ((test.mode == Mode::AtMost || test.mode == Mode::Below) && !values.empty());
    for (size_t run = 0; run <= runs.ends.size(); ++run, holds = !holds)
      runs.children.push_back(holds ? test.ifTrue : test.ifFalse);
    return runs;
  }

  Splits::Split splitsOfTest(const Forest::TreeNode &test) {
    Runs runs = runsOf(test);
    int64_t ifMissing =
        test.missingIsTrue || test.mode == Mode::NotEqual ? test.ifTrue : test.ifFalse;
    // No number has the key 0.
    if (runs.ends.empty() ||
        (ifMissing != runs.children.front() && ifMissing != runs.children.back())) {
      runs.ends.insert(runs.ends.begin(), 0);
      runs.children.insert(runs.children.begin(), ifMissing);
    }
    Splits::Column column = {test.feature, ifMissing != runs.children.front()};
    auto [known, isNew] = columnNumbers.emplace(column, result.columns.size());
    if (isNew)
      result.columns.push_back(column);
    return bisect(known->second, runs.ends, runs.children);
  }

  /// A binary search for the run that a key is in.
  Splits::Split bisect(int64_t column, ArrayRef<uint64_t> ends, ArrayRef<int64_t> children) {
    auto side = [&](size_t first, size_t endCount) -> int64_t {
      if (endCount == 0)
        return children[first];
      result.splits.push_back(
          bisect(column, ends.slice(first, endCount), children.slice(first, endCount + 1)));
      return std::ssize(result.splits) - 1;
    };
    size_t middle = ends.size() / 2;
    return {column, ends[middle], {side(0, middle), side(middle + 1, ends.size() - middle - 1)}};
  }

  const Forest &forest;
  const llvm::fltSemantics &format;
  Splits result;
  std::map<Splits::Column, int64_t> columnNumbers;
};

} // namespace

Splits splitsOf(const Forest &forest, DType dtype) { return Splitter(forest, dtype).run(); }

Expected<Tensor> keysOf(Node &node, const Tensor &rows, ArrayRef<Splits::Column> columns,
                        DType word) {
  const Sizes sizes = {rows.size(0), std::ssize(columns)};
  TRY(checkShape(sizes.bounds()));
  if (columns.size() == 1)
    return node.fill(word, sizes, 0);
  Shape features;
  Shape missingKeys;
  for (const Splits::Column &column : columns) {
    if (column.feature < 0 || column.feature >= rows.dim(1))
      return makeError("a tree tests feature {0}, but the input is {1}", column.feature,
                       node.input(0).str());
    features.push_back(column.feature);
    missingKeys.push_back(column.missingIsGreatest ? -1 : 0);
  }
  node.requireMargin(rows.size(1).expr() - *llvm::max_element(features) - 1,
                     "a tree tests a feature that the input lacks");
  Tensor featureOf = node.integerConstant(DType::Int32, sizes[1].bound, features);
  Tensor missingKeyOf = node.integerConstant(word, sizes[1].bound, missingKeys);
  return node.map(word, sizes, [&](ElementBuilder &b) {
    Val x = rows.read(b, {b.index(0), toIndex(b, featureOf.read(b), rows.size(1))});
    int64_t signPlace = bitsOf(rows.dtype) - 1;
    Val bits = bitcast(x, b.ir().getIntegerType(signPlace + 1));
    Val ordered = bits ^ ((bits >> signPlace) | llvm::minIntN(signPlace + 1));
    Val missing = missingKeyOf.read(b);
    Val key = select(x != x, missing, convert(ordered.asUnsigned(), missing.type()));
    return select(b.less(b.index(1), 1), key.like(0), key);
  });
}

} // namespace castnn::onnx

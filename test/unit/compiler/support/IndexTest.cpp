// Index arithmetic simplifies, and never changes a value in doing so.
#include "compiler/support/Index.h"

#include <gtest/gtest.h>

#include <functional>
#include <random>

namespace castnn {
namespace {

TEST(Index, RangesRemoveDivisions) {
  Indices at = domainIndices({7, 56});
  Index position = at[0] * 56 + at[1];
  EXPECT_EQ(position / 56, at[0]);
  EXPECT_EQ(position % 56, at[1]);
  EXPECT_EQ(position / 112, at[0] / 2);
}

TEST(Index, LinearizeUndoesDelinearize) {
  for (const Shape &shape : {Shape{2, 3, 5, 7}, Shape{1, 56, 56}, Shape{4, 1, 4, 1}, Shape{13}}) {
    Index position = Index::variable(0, 0, product(shape) - 1);
    EXPECT_EQ(linearize(delinearize(position, shape), shape), position);
  }
}

TEST(Index, StrideIsUnknownUnderADivision) {
  Indices at = domainIndices({10, 10, 10});
  Index index = at[0] * 3 + at[1] / 4;
  EXPECT_EQ(index.strideOf(0), 3);
  EXPECT_EQ(index.strideOf(1), std::nullopt);
  EXPECT_EQ(index.strideOf(2), 0);
}

/// An index, and the same arithmetic done on plain numbers.
struct Drawn {
  Index index;
  std::function<int64_t(const Shape &)> value;
};

Drawn draw(std::mt19937 &random, const Indices &variables, int depth) {
  auto pick = [&](int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  if (depth == 0) {
    int64_t id = pick(0, std::ssize(variables) - 1);
    return {variables[id], [id](const Shape &at) { return at[id]; }};
  }
  Drawn a = draw(random, variables, depth - 1);
  int64_t n = pick(1, 12);
  int64_t m = pick(-6, 12);
  switch (pick(0, 4)) {
  case 0: return {a.index / n, [=](const Shape &at) { return floorDiv(a.value(at), n); }};
  case 1: return {a.index % n, [=](const Shape &at) { return (a.value(at) % n + n) % n; }};
  case 2: return {a.index + m, [=](const Shape &at) { return a.value(at) + m; }};
  case 3:
    return {a.index / n * m + a.index % n,
            [=](const Shape &at) { return floorDiv(a.value(at), n) * (m - n) + a.value(at); }};
  default:
    Drawn b = draw(random, variables, depth - 1);
    return {a.index * m + b.index, [=](const Shape &at) { return a.value(at) * m + b.value(at); }};
  }
}

TEST(Index, RandomExpressionsKeepTheirValuesAndBounds) {
  std::mt19937 random(1);
  Shape shape = {3, 8, 12};
  Indices variables = domainIndices(shape);
  for (int round = 0; round < 3000; ++round) {
    Drawn drawn = draw(random, variables, 4);
    for (int64_t position = round % 5; position < product(shape); position += 5) {
      Shape at = {position / 96, position / 12 % 8, position % 12};
      int64_t value = drawn.value(at);
      ASSERT_EQ(drawn.index.evaluate(at), value) << drawn.index.str();
      ASSERT_LE(drawn.index.min(), value) << drawn.index.str();
      ASSERT_GE(drawn.index.max(), value) << drawn.index.str();
    }
  }
}

} // namespace
} // namespace castnn

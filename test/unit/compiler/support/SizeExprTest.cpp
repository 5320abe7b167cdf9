// Sizes simplify without changing their values, and their ranges hold every value.
#include "compiler/support/SizeExpr.h"

#include <gtest/gtest.h>

#include <functional>
#include <random>

namespace castnn {
namespace {

const SizeExpr batch = SizeExpr::symbol(0, {1, 8});
const SizeExpr height = SizeExpr::symbol(1, {32, 960, 32});

TEST(SizeExpr, StepsRemoveDivisions) {
  EXPECT_EQ(height / 2 * 2, height);
  EXPECT_EQ((height + 2 - 3) / 2 + 1, height / 2);
  EXPECT_EQ(height % 32, SizeExpr(0));
  EXPECT_NE(height % 64, SizeExpr(0));
}

TEST(SizeExpr, AProductDividesByItsFactor) { EXPECT_EQ(batch * height * 3 / batch, height * 3); }

TEST(SizeExpr, AFactorThatMayBeZeroCancelsOnlyOnRequest) {
  SizeExpr tiles = height / 64;
  EXPECT_EQ((batch * tiles / tiles).min(), 0);
  EXPECT_EQ(cancelledQuotient(batch * tiles, tiles), batch);
}

TEST(SizeExpr, RangesDecideMinimaAndConditions) {
  EXPECT_EQ(min(height, 1000), height);
  EXPECT_EQ(max(batch, 8), SizeExpr(8));
  EXPECT_EQ(isLess(batch, height), SizeExpr(1));
  EXPECT_EQ(isEqual(batch, 1).range(), SizeRange(0, 1));
}

TEST(SizeExpr, TheTypicalSizeIsInItsRange) {
  EXPECT_EQ(SizeExpr::symbol(0, {1, 512}).typical(), 64);
  EXPECT_TRUE(height.symbolRange().contains(height.typical()));
}

TEST(SizeExpr, MalformedTextIsRefused) {
  for (const char *text : {"", "s0", "s0<4..1>", "div(s0<1..4>)", "1 +", "floor(1, 2)", "1 1"})
    EXPECT_EQ(SizeExpr::parse(text), std::nullopt) << text;
}

/// An expression, and the same arithmetic on plain numbers.
struct Drawn {
  SizeExpr size;
  std::function<int64_t(llvm::ArrayRef<int64_t>)> valueAt;
};

const SizeRange drawnRanges[] = {{0, 9}, {4, 24, 4}};

Drawn draw(std::mt19937 &random, int depth) {
  if (depth == 0 || random() % 5 == 0) {
    if (unsigned id = random() % 3; id < 2)
      return {SizeExpr::symbol(id, drawnRanges[id]), [id](auto sizes) { return sizes[id]; }};
    int64_t number = static_cast<int64_t>(random() % 12) - 3;
    return {number, [number](auto) { return number; }};
  }
  Drawn lhs = draw(random, depth - 1);
  Drawn rhs = draw(random, depth - 1);
  auto join = [&](const SizeExpr &size, auto operation) {
    return Drawn{size,
                 [=](auto sizes) { return operation(lhs.valueAt(sizes), rhs.valueAt(sizes)); }};
  };
  switch (random() % 7) {
  case 0: return join(lhs.size + rhs.size, std::plus());
  case 1: return join(lhs.size - rhs.size, std::minus());
  case 2: return join(lhs.size * rhs.size, std::multiplies());
  case 3: return join(min(lhs.size, rhs.size), std::ranges::min);
  case 4: return join(max(lhs.size, rhs.size), std::ranges::max);
  case 5: return join(isEqual(lhs.size, rhs.size), std::equal_to());
  default:
    return join(lhs.size / rhs.size, [](int64_t dividend, int64_t divisor) {
      return floorDiv(dividend, std::max<int64_t>(divisor, 1));
    });
  }
}

void expectValuesKept(const Drawn &drawn) {
  SizeRange range = drawn.size.range();
  for (int64_t first = 0; first <= 9; ++first) {
    for (int64_t second = 4; second <= 24; second += 4) {
      const int64_t sizes[] = {first, second};
      int64_t value = drawn.size.evaluate([&](const SizeExpr::Atom &atom) {
        return sizes[atom.symbol] / drawnRanges[atom.symbol].step;
      });
      ASSERT_EQ(value, drawn.valueAt(sizes)) << drawn.size.str();
      ASSERT_TRUE(value >= range.low && value <= range.high) << drawn.size.str();
    }
  }
}

TEST(SizeExpr, RandomExpressionsKeepTheirValuesAndSurviveText) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 3000 && !HasFailure(); ++trial) {
    Drawn drawn = draw(random, 3);
    expectValuesKept(drawn);
    std::optional<SizeExpr> parsed = SizeExpr::parse(drawn.size.str());
    expectValuesKept({parsed.value_or(INT32_MAX), drawn.valueAt});
  }
}

} // namespace
} // namespace castnn

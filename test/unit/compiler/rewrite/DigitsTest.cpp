// Inverting and simplifying chains of reshapes and transposes, checked at every point.
#include "compiler/rewrite/Digits.h"

#include "llvm/ADT/STLExtras.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

namespace castnn {
namespace {

Shape randomShape(std::mt19937 &random, int64_t size) {
  Shape shape;
  for (int attempt = 0; attempt < 5; ++attempt) {
    if (int64_t factor = 1 + random() % 6; size % factor == 0) {
      shape.push_back(factor);
      size /= factor;
    }
  }
  shape.push_back(size);
  return shape;
}

Shape valuesAt(llvm::ArrayRef<Index> indices, llvm::ArrayRef<int64_t> point) {
  Shape values;
  for (const Index &index : indices)
    values.push_back(index.evaluate(point));
  return values;
}

TEST(Digits, InverseAndUntangledFormAgreeWithTheChain) {
  constexpr int64_t size = 144;
  int inverted = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Shape domain = randomShape(random, size);
    Shape shape = domain;
    Indices at = domainIndices(domain);
    for (unsigned step = 0; step <= seed % 2; ++step) {
      size_t a = random() % shape.size();
      size_t b = random() % shape.size();
      std::swap(at[a], at[b]);
      std::swap(shape[a], shape[b]);
      Shape next = randomShape(random, size);
      at = delinearize(linearize(at, shape), next);
      shape = next;
    }
    Indices untangled = untangle(at, domain);
    std::optional<Indices> inverse = invert(at, domain, shape);
    inverted += inverse ? 1 : 0;
    for (int64_t position = 0; position < size; ++position) {
      Shape point = valuesAt(delinearize(position, domain), {});
      ASSERT_EQ(valuesAt(untangled, point), valuesAt(at, point));
      ASSERT_TRUE(!inverse || valuesAt(*inverse, valuesAt(at, point)) == point);
    }
  }
  EXPECT_GT(inverted, 150);
}

TEST(Digits, OnlyABijectionHasAnInverse) {
  Indices d = domainIndices({2, 3});
  EXPECT_TRUE(invert({d[1], d[0]}, {2, 3}, {3, 2}));
  EXPECT_FALSE(invert({d[0], 0}, {2, 3}, {2, 3}));
  EXPECT_FALSE(invert({d[0], d[1]}, {2, 3}, {2, 4}));
  EXPECT_FALSE(invert({d[0] * 2 + d[1]}, {2, 3}, {6}));
}

} // namespace
} // namespace castnn

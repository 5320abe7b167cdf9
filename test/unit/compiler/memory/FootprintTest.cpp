// Footprints meet exactly where the sets of their bytes do.
#include "compiler/memory/Footprint.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace castnn {
namespace {

std::pair<Footprint, std::multiset<int64_t>> draw(std::mt19937 &random) {
  auto below = [&](int64_t end) { return static_cast<int64_t>(random() % end); };
  const int64_t width = int64_t{1} << below(3), offset = below(40);
  const Shape shape = {below(4), 1 + below(3), 1 + below(4)};
  const Shape strides = {below(30), below(9), 1};
  std::multiset<int64_t> bytes;
  for (int64_t i = 0; i < shape[0]; ++i)
    for (int64_t j = 0; j < shape[1]; ++j)
      for (int64_t byte = 0; byte < shape[2] * width; ++byte)
        bytes.insert(offset + (i * strides[0] + j * strides[1]) * width + byte);
  return {{offset, shape, strides, width}, bytes};
}

TEST(Footprint, AgreesWithListingTheBytes) {
  std::mt19937 random(1);
  for (int round = 0; round < 20000; ++round) {
    const auto [first, firstBytes] = draw(random);
    const auto [second, secondBytes] = draw(random);
    ASSERT_EQ(first.overlaps(second), std::ranges::any_of(firstBytes, [&](int64_t byte) {
                return secondBytes.contains(byte);
              }));
    const bool repeats = std::ranges::adjacent_find(firstBytes) != firstBytes.end();
    ASSERT_TRUE(!repeats || first.repeatsBytes());
    ASSERT_TRUE(firstBytes.empty() ? first.isEmpty() : first.end() == *firstBytes.rbegin() + 1);
  }
}

} // namespace
} // namespace castnn

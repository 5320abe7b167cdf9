// The kinds of damage that change the checksum of weights.
#include "runtime/castnn_checksum.h"

#include <algorithm>
#include <gtest/gtest.h>
#include <random>
#include <set>

namespace castnn_runtime {
namespace {

using Data = std::vector<uint64_t>;
constexpr size_t lanes = 8, stripes = 24;

uint64_t checksumOf(const Data &values) {
  return Checksum().add(values.data(), values.size() * sizeof(uint64_t)).value();
}

Data randomData() {
  Data values(lanes * stripes);
  std::ranges::generate(values, std::mt19937_64());
  return values;
}

TEST(Checksum, AnyOneOrTwoBitsOfALaneChangeIt) {
  for (Data values : {randomData(), Data(lanes * stripes), Data(lanes * stripes, ~0ULL)}) {
    const uint64_t good = checksumOf(values);
    auto flip = [&](size_t bit) { values[bit / 64 * lanes] ^= uint64_t{1} << bit % 64; };
    for (size_t first = 0; first < 64 * stripes; ++first) {
      flip(first);
      ASSERT_NE(checksumOf(values), good) << first;
      for (size_t second = 0; second < first; ++second) {
        flip(second);
        ASSERT_NE(checksumOf(values), good) << first << " and " << second;
        flip(second);
      }
      flip(first);
    }
  }
}

TEST(Checksum, OrderAndLengthCount) {
  const Data good = randomData();
  std::set<uint64_t> checksums = {checksumOf(good)};
  for (size_t i = 1; i < good.size(); ++i) {
    Data swapped = good, zeroed = good;
    std::swap(swapped[0], swapped[i]);
    std::fill(zeroed.begin() + static_cast<ptrdiff_t>(i), zeroed.end(), 0);
    checksums.insert({checksumOf(swapped), checksumOf(zeroed), checksumOf(Data(i * lanes))});
  }
  EXPECT_EQ(checksums.size(), 1 + (3 * (good.size() - 1)));
}

TEST(Checksum, PiecesGiveTheSumOfTheWhole) {
  const Data values = randomData();
  Checksum sum;
  for (size_t i = 0; i < values.size(); i += lanes)
    sum.add(&values[i], Checksum::stripeBytes);
  EXPECT_EQ(sum.value(), checksumOf(values));
}

} // namespace
} // namespace castnn_runtime

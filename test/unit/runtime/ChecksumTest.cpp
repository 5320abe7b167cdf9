// The kinds of damage that change the checksum of weights.
#include "runtime/castnn_checksum.h"

#include <algorithm>
#include <gtest/gtest.h>
#include <random>
#include <set>

namespace castnn_runtime {
namespace {

using Words = std::vector<uint64_t>;
constexpr size_t lanes = 8, stripes = 24;

uint64_t sumOf(const Words &words) {
  return Checksum().add(words.data(), words.size() * sizeof(uint64_t)).value();
}

Words randomWords() {
  Words words(lanes * stripes);
  std::ranges::generate(words, std::mt19937_64());
  return words;
}

TEST(Checksum, AnyOneOrTwoBitsOfALaneChangeIt) {
  for (Words words : {randomWords(), Words(lanes * stripes), Words(lanes * stripes, ~0ULL)}) {
    const uint64_t good = sumOf(words);
    auto flip = [&](size_t bit) { words[bit / 64 * lanes] ^= uint64_t{1} << bit % 64; };
    for (size_t first = 0; first < 64 * stripes; ++first) {
      flip(first);
      ASSERT_NE(sumOf(words), good) << first;
      for (size_t second = 0; second < first; ++second) {
        flip(second);
        ASSERT_NE(sumOf(words), good) << first << " and " << second;
        flip(second);
      }
      flip(first);
    }
  }
}

TEST(Checksum, OrderAndLengthCount) {
  const Words good = randomWords();
  std::set<uint64_t> sums = {sumOf(good)};
  for (size_t i = 1; i < good.size(); ++i) {
    Words swapped = good, zeroed = good;
    std::swap(swapped[0], swapped[i]);
    std::fill(zeroed.begin() + static_cast<ptrdiff_t>(i), zeroed.end(), 0);
    sums.insert({sumOf(swapped), sumOf(zeroed), sumOf(Words(i * lanes))});
  }
  EXPECT_EQ(sums.size(), 1 + (3 * (good.size() - 1)));
}

TEST(Checksum, PiecesGiveTheSumOfTheWhole) {
  const Words words = randomWords();
  Checksum sum;
  for (size_t i = 0; i < words.size(); i += lanes)
    sum.add(&words[i], Checksum::stripeBytes);
  EXPECT_EQ(sum.value(), sumOf(words));
}

} // namespace
} // namespace castnn_runtime

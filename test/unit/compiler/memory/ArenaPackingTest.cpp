// The arena's packing is valid, and close to the least that is possible.
#include "compiler/memory/ArenaPacking.h"

#include <gtest/gtest.h>

#include <random>

namespace castnn {
namespace {

void expectValid(const std::vector<Lifetime> &buffers, const ArenaLayout &layout) {
  for (size_t a = 0; a < buffers.size(); ++a) {
    ASSERT_EQ(layout.offsets[a] % arenaAlignment, 0);
    ASSERT_GE(layout.offsets[a], 0);
    ASSERT_LE(layout.offsets[a] + buffers[a].bytes, layout.bytes);
    for (size_t b = 0; b < a; ++b) {
      bool meet = buffers[a].first <= buffers[b].last && buffers[b].first <= buffers[a].last;
      int64_t begin = std::max(layout.offsets[a], layout.offsets[b]);
      int64_t end =
          std::min(layout.offsets[a] + buffers[a].bytes, layout.offsets[b] + buffers[b].bytes);
      ASSERT_FALSE(meet && begin < end) << "buffers " << a << " and " << b << " overlap";
    }
  }
}

TEST(ArenaPacking, NothingTakesNothing) {
  EXPECT_EQ(packArena({}).bytes, 0);
  EXPECT_EQ(packArena({{0, 0, 3}}).bytes, 0);
}

TEST(ArenaPacking, ChainAlternatesBetweenTwoPlaces) {
  ArenaLayout layout = packArena({{100, 0, 1}, {100, 1, 2}, {100, 2, 3}, {100, 3, 4}});
  EXPECT_EQ(layout.offsets, (std::vector<int64_t>{0, 128, 0, 128}));
  EXPECT_EQ(layout.bytes, 256);
  EXPECT_EQ(layout.peakLiveBytes, 256);
}

TEST(ArenaPacking, PrefersWhatDiedLast) {
  ArenaLayout layout = packArena({{64, 0, 1}, {64, 0, 5}, {64, 6, 7}});
  EXPECT_NE(layout.offsets[0], layout.offsets[1]);
  EXPECT_EQ(layout.offsets[2], layout.offsets[1]);
}

TEST(ArenaPacking, RandomNetworksStayNearTheirPeak) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<Lifetime> buffers;
    for (int64_t step = 0, steps = 2 + random() % 200; step < steps; ++step) {
      int64_t bytes = (1 + random() % 1000) << random() % 8;
      int64_t reach = 1 + random() % (random() % 4 == 0 ? 100 : 3);
      buffers.push_back({bytes, step, step + reach});
    }
    ArenaLayout layout = packArena(buffers);
    expectValid(buffers, layout);
    EXPECT_GE(layout.bytes, layout.peakLiveBytes);
    EXPECT_LE(layout.bytes * 5, layout.peakLiveBytes * 6);
  }
}

TEST(ArenaPacking, ThousandsOfLiveBuffersStillShareMemory) {
  constexpr int64_t longLived = 6500;
  std::vector<Lifetime> buffers;
  for (int64_t step = 0; step < longLived; ++step) {
    buffers.push_back({64, step, longLived});
    if (step % 16 == 0)
      buffers.push_back({1000 + step % 3 * 500, step, step + 20});
  }
  ArenaLayout layout = packArena(buffers);
  expectValid(buffers, layout);
  EXPECT_LE(layout.bytes * 5, layout.peakLiveBytes * 6);
}

} // namespace
} // namespace castnn

// Selection is total, respects the profile, and makes the choices that matter most.
#include "targets/opencl/schedule/MmaSchedule.h"
#include "targets/opencl/schedule/Variants.h"

#include "llvm/Support/FormatVariadic.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>
#include <set>

namespace castnn::opencl {
namespace {

using testing::HasSubstr;

Layer convolution(int64_t images, int64_t side, int64_t channels) {
  return {{1, images * side * side, channels, 9 * channels, true}, images, side, side};
}

template <typename T>
std::string errorOf(llvm::Expected<T> result) {
  return result ? "no error" : llvm::toString(result.takeError());
}

int64_t anySize(std::mt19937 &random) {
  constexpr int64_t sizes[] = {0, 1, 2, 7, 64, 361, 49157, INT32_MAX, int64_t{1} << 40, INT64_MAX};
  return sizes[random() % std::size(sizes)];
}

TEST(Schedule, AnyShapeOnAnyDeviceHasAVariantThatFits) {
  std::mt19937 random(1);
  auto size = [&] { return anySize(random); };
  for (int trial = 0; trial < 3000; ++trial) {
    const Layer layer{
        {size(), size(), size(), size(), trial % 2 == 0, trial % 3 != 0}, size(), size(), size()};
    const DeviceProfile profile = trial % 4 ? DeviceProfile{"",     size(), size(), size(), size(),
                                                            size(), size(), size(), size()}
                                            : builtInProfiles()[random() % 3];
    const std::vector<Variant> variants = rankVariants(layer, profile);
    ASSERT_TRUE(llvm::any_of(variants, [](const Variant &v) { return v.winogradTile == 0; }));
    for (const Variant &variant : variants) {
      const Tile &tile = variant.schedule.tile;
      ASSERT_TRUE(std::isfinite(variant.microseconds) && variant.microseconds > 0) << layer.key();
      ASSERT_TRUE(!tile.cooperates() || (tile.groupSize() <= profile.maxGroupSize &&
                                         tile.localBytes() < profile.localBytes));
    }
  }
}

TEST(Schedule, AnyShapeHasFiniteCostsOnTensorCores) {
  std::mt19937 random(1);
  auto size = [&] { return anySize(random); };
  size_t ranked = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const GemmShape shape{size(), size(), size(), size(), trial % 2 == 0, trial % 5 != 0};
    const MmaLayer layer{.input = static_cast<MmaInput>(random() % 4),
                         .bound = shape,
                         .typical = shape,
                         .prologue = {static_cast<Prologue::Kind>(random() % 3), size()}};
    const DeviceProfile profile =
        trial % 4 ? DeviceProfile{"",     size(), size(), size(), size(), size(),
                                  size(), size(), size(), size(), size(), size()}
                  : DeviceProfile();
    for (const MmaSchedule &schedule : rankMmaSchedules(layer, profile)) {
      ASSERT_TRUE(std::isfinite(schedule.microseconds) && schedule.microseconds > 0) << layer.key();
      ASSERT_LE(schedule.tile.groupSize(), profile.maxGroupSize);
      ASSERT_LE(schedule.tile.localPacks(layer) * packBytes,
                schedule.tile.inWarpgroups ? profile.warpgroupLocalBytes : profile.localBytes - 1);
      ++ranked;
    }
  }
  EXPECT_GT(ranked, 0U);
}

TEST(Schedule, TilesForTensorCoresDivideEvenlyAndFitTheDesktop) {
  const GemmShape shape{1, 4096, 4096, 4096};
  for (const MmaTile &tile : mmaTileMenu()) {
    SCOPED_TRACE(MmaSchedule{tile}.name());
    EXPECT_EQ(tile.rows % tile.warpRows + tile.warpRows % mmaRows, 0);
    EXPECT_EQ(tile.columns % tile.warpColumns + tile.warpColumns % blockColumns, 0);
    EXPECT_EQ(tile.depth % (tile.slices * 2 * mmaDepth), 0);
    EXPECT_NE(tile.stages, 1);
    if (tile.inWarpgroups)
      EXPECT_TRUE(tile.warpsDown() % 4 == 0 && tile.warpsAcross() == 1 && tile.slices == 1 &&
                  tile.stages > 1);
    if (tile.slices > 1)
      EXPECT_TRUE(llvm::isPowerOf2_64(tile.rows * tile.columns * tile.groupSize()));
    // A norm's row has a power of two of a warp's lanes.
    if (tile.stages == 0)
      EXPECT_EQ(tile.groupSize() % tile.rows + warpSize % (tile.groupSize() / tile.rows), 0);
    EXPECT_EQ(obstacleTo({tile}, {MmaInput::F16, shape, shape}, DeviceProfile()), "");
  }
}

TEST(Schedule, TilesDivideEvenlyAndFallBackToOneThatRunsAnywhere) {
  std::set<std::string> names;
  for (const Tile &tile : tileMenu()) {
    SCOPED_TRACE(tile.name());
    EXPECT_TRUE(names.insert(tile.name()).second);
    EXPECT_EQ(tile.rows % tile.itemRows + tile.columns % tile.itemColumns, 0);
    EXPECT_EQ(tile.itemColumns % vectorLanes + tile.depth % (vectorLanes * tile.slices), 0);
    if (tile.staging != Staging::None)
      EXPECT_EQ(tile.groupSize() % (tile.depth / 4) + tile.groupSize() % (tile.columns / 4), 0);
    EXPECT_TRUE(!tile.transposes || tile.itemRows % vectorLanes == 0);
    EXPECT_EQ(obstacleTo({tile}, {1, 1, 1, 1}, DeviceProfile()), "");
    const std::vector<Tile> fallbacks = fallbacksOf(tile);
    EXPECT_FALSE((fallbacks.empty() ? tile : fallbacks.back()).cooperates());
  }
}

TEST(Schedule, DefaultsFollowTheShape) {
  const DeviceProfile desktop;
  const GemmSchedule square = rankVariants({{1, 3000, 3000, 3000}}, desktop)[0].schedule;
  EXPECT_GE(square.tile.itemRows * square.tile.itemColumns, 64);
  EXPECT_EQ(square.splits, 1);
  const GemmSchedule deep = rankVariants({{1, 25, 256, 8000}}, desktop)[0].schedule;
  EXPECT_GT(deep.splits, 1);
  EXPECT_EQ(rankVariants(convolution(16, 40, 192), desktop)[0].winogradTile, 4);
  EXPECT_EQ(rankVariants(convolution(1, 10, 8), desktop)[0].winogradTile, 0);
  EXPECT_FALSE(
      rankVariants({{1, 500, 500, 500}}, *loadProfile("mobile"))[0].schedule.tile.cooperates());
  EXPECT_THAT(obstacleToWinograd(convolution(32, 200, 64), 4, *loadProfile("minimal")).str(),
              HasSubstr("largest buffer"));
}

TEST(Profile, SurvivesWritingAndReading) {
  for (const DeviceProfile &profile : builtInProfiles()) {
    const std::string text = llvm::formatv("{0:2}", llvm::json::Value(toJson(profile)));
    EXPECT_EQ(llvm::cantFail(parseProfile("\xEF\xBB\xBF" + text + "\r\n")), profile);
    EXPECT_EQ(
        llvm::cantFail(parseProfile(
            R"({"opencl": [{"default": false}, {"default": true, "profile": )" + text + "}]}")),
        profile);
  }
}

TEST(Profile, MayLeaveOutTheLimitOnParameters) {
  auto pointersOf = [](const char *json) {
    return llvm::cantFail(parseProfile(json)).maxPointers();
  };
  EXPECT_EQ(pointersOf(R"({"format": 1, "max_group_size": 256, "local_bytes": 32768})"), 64);
  EXPECT_EQ(pointersOf(R"({"format": 1, "max_parameter_bytes": 0})"), 16);
}

TEST(Profile, MistakesAreNamed) {
  EXPECT_THAT(errorOf(parseProfile("{")), HasSubstr("not valid JSON"));
  EXPECT_THAT(errorOf(parseProfile(std::string(1 << 20, '['))), HasSubstr("nested too deeply"));
  EXPECT_THAT(errorOf(parseProfile("{}")), HasSubstr("\"format\" must be 1"));
  EXPECT_THAT(errorOf(parseProfile(R"({"format": 1, "local": 4})")), HasSubstr("no key \"local\""));
  EXPECT_THAT(errorOf(parseProfile(R"({"format": 1, "registers": -1})")), HasSubstr("0 or more"));
  EXPECT_THAT(errorOf(parseProfile(R"({"opencl": []})")), HasSubstr("no default OpenCL device"));
  EXPECT_THAT(errorOf(loadProfile("desktopp")), HasSubstr("desktop, mobile and minimal"));
}

} // namespace
} // namespace castnn::opencl

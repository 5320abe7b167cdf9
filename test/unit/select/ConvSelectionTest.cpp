// Selection is total, and prefers what the cost model is there to find.
#include "compiler/select/ConvSelection.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <set>

namespace castnn {
namespace {

const InstructionSet instructionSets[] = {
    {.lanes = 4, .registers = 14},
    {.lanes = 4, .registers = 32, .tileVectors = 4, .hasLaneFma = true},
    {.lanes = 8},
    {.lanes = 16, .registers = 32, .tileVectors = 4, .privateCacheBytes = 1 << 20}};

ConvShape square(int64_t size, int64_t channels, int64_t window, int64_t stride = 1) {
  WindowDim dim{size, size / stride, window, stride, 1, window / 2};
  return {.inputChannels = channels, .outputChannels = channels, .dims = {dim, dim}};
}

std::string chosen(const ConvShape &shape, const ConvPreference &preference = {}) {
  return chooseConvAlgorithm(shape, instructionSets[2], preference).algorithm->name.str();
}

/// Mostly ordinary numbers, so that the fast algorithms apply, and now and then an extreme one.
ConvShape drawShape(std::mt19937_64 &random) {
  static constexpr int64_t extremes[] = {0,          1,         -1,        2,
                                         7,          97,        4099,      65537,
                                         2147483647, 1LL << 32, 1LL << 39, (1LL << 61) - 1,
                                         INT64_MAX,  INT64_MIN};
  auto size = [&](std::initializer_list<int64_t> ordinary) {
    if (random() % 10 == 0)
      return extremes[random() % std::size(extremes)];
    return std::data(ordinary)[random() % ordinary.size()];
  };
  ConvShape shape{size({1, 3}), size({1, 1, 31}), size({1, 3, 64, 509}), size({1, 2, 17, 256})};
  int64_t window = size({1, 3, 3, 5});
  for (uint64_t dims = random() % 8 < 5 ? 2 : random() % 4; dims > 0; --dims)
    shape.dims.push_back({size({1, 13, 56}), size({1, 13, 56}), window, size({1, 1, 1, 2}),
                          size({1}), size({0, 1})});
  shape.hasConstantFilter = random() % 8 != 0;
  return shape;
}

TEST(ConvSelection, AnyShapeGetsAChoiceAndAReasonForEachOther) {
  std::mt19937_64 random(2);
  std::set<std::string> winners;
  for (int round = 0; round < 40000; ++round) {
    ConvShape shape = drawShape(random);
    const InstructionSet &isa = instructionSets[random() % std::size(instructionSets)];
    std::string request =
        round % 2 ? "auto" : convAlgorithms()[random() % convAlgorithms().size()].name.str();
    ConvChoice choice = chooseConvAlgorithm(shape, isa, {request});
    ASSERT_EQ(whyNotApplicable(*choice.algorithm, shape, isa), std::nullopt);
    ASSERT_EQ(choice.rejected.size() + 1, convAlgorithms().size());
    for (const auto &[name, reason] : choice.rejected) {
      ASSERT_NE(name, choice.algorithm->name);
      ASSERT_FALSE(reason.empty());
    }
    if (!whyPlainOnly(shape)) {
      double cycles = estimateCycles(*choice.algorithm, shape, isa);
      ASSERT_TRUE(std::isfinite(cycles) && cycles > 0) << choice.algorithm->name.str();
    }
    winners.insert(choice.algorithm->name.str());
  }
  EXPECT_EQ(winners.size(), convAlgorithms().size());
}

TEST(ConvSelection, WinogradTilesShrinkAsWeightTrafficGrows) {
  EXPECT_EQ(chosen(square(96, 64, 3)), "winograd-f6x3");
  EXPECT_EQ(chosen(square(16, 256, 3)), "winograd-f4x3");
  EXPECT_EQ(chosen(square(8, 512, 3)), "winograd-f2x3");
  EXPECT_EQ(chosen(square(1, 1024, 3)), "direct");
}

TEST(ConvSelection, SpecialShapesGetTheirOwnKernels) {
  EXPECT_EQ(chosen(square(28, 64, 1)), "pointwise");
  EXPECT_EQ(chosen(square(28, 64, 3, 2)), "direct");
  ConvShape depthwise = square(28, 1, 3);
  depthwise.groups = 96;
  EXPECT_EQ(chosen(depthwise), "depthwise");
  ConvShape grouped = square(28, 4, 3);
  grouped.groups = 32;
  EXPECT_EQ(chosen(grouped), "grouped");
  ConvShape fewOutputs = square(128, 32, 9);
  fewOutputs.outputChannels = 3;
  EXPECT_EQ(chosen(fewOutputs), "dot");
}

TEST(ConvSelection, ARequestHoldsWhereverItApplies) {
  EXPECT_EQ(chosen(square(56, 64, 3), {"direct"}), "direct");
  EXPECT_TRUE(chosen(square(1, 2, 3), {"winograd"}).starts_with("winograd"));
  EXPECT_EQ(chosen(square(56, 64, 3, 2), {"winograd"}), "direct");
  EXPECT_EQ(chosen(square(56, 64, 3), {.smallWeights = true}), "direct");
}

} // namespace
} // namespace castnn

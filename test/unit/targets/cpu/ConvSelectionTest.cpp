// Selection is total, and prefers what the cost model is there to find.
#include "targets/cpu/schedule/ConvSelection.h"
#include "targets/cpu/isa/CpuDescription.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <set>

namespace castnn {
namespace {

ConvShape square(int64_t size, int64_t channels, int64_t window, int64_t stride = 1) {
  WindowDim dim{size, size / stride, window, stride, 1, window / 2};
  return {.inputChannels = channels, .outputChannels = channels, .dims = {dim, dim}};
}

std::string chosen(const ConvShape &shape, const ConvPreference &preference = {}) {
  return nameOf(chooseConvAlgorithm(shape, findCpuTarget("x86-avx2")->isa, preference).algorithm)
      .str();
}

ConvPreference askingFor(llvm::StringRef name) {
  return {ConvRequest::parse(name).value_or(ConvRequest())};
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
    const InstructionSet &isa = cpuTargets()[random() % cpuTargets().size()].isa;
    llvm::StringRef request =
        round % 2 ? "auto" : nameOf(convAlgorithms[random() % std::size(convAlgorithms)]);
    ConvChoice choice = chooseConvAlgorithm(shape, isa, askingFor(request));
    ASSERT_EQ(whyNotApplicable(choice.algorithm, shape, isa), std::nullopt);
    ASSERT_EQ(choice.rejected.size() + 1, std::size(convAlgorithms));
    for (const auto &[name, reason] : choice.rejected) {
      ASSERT_NE(name, nameOf(choice.algorithm));
      ASSERT_FALSE(reason.empty());
    }
    if (!whyPlainOnly(shape)) {
      double cycles = estimateCycles(choice.algorithm, shape, isa);
      ASSERT_TRUE(std::isfinite(cycles) && cycles > 0) << nameOf(choice.algorithm).str();
    }
    winners.insert(nameOf(choice.algorithm).str());
  }
  EXPECT_EQ(winners.size(), std::size(convAlgorithms));
}

TEST(ConvSelection, WinogradTilesShrinkWithTheMap) {
  EXPECT_EQ(chosen(square(96, 64, 3)), "winograd-f6x3");
  EXPECT_EQ(chosen(square(16, 256, 3)), "winograd-f4x3");
  EXPECT_EQ(chosen(square(8, 512, 3)), "winograd-f4x3");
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
  EXPECT_EQ(chosen(square(56, 64, 3), askingFor("direct")), "direct");
  EXPECT_TRUE(chosen(square(1, 2, 3), askingFor("winograd")).starts_with("winograd"));
  EXPECT_EQ(chosen(square(56, 64, 3, 2), askingFor("winograd")), "direct");
}

} // namespace
} // namespace castnn

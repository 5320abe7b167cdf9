// Tuning records keep what they are given and name what is wrong; noise does not pick a winner.
#include "targets/tuning/LayerTrials.h"
#include "targets/tuning/TuningRecord.h"

#include "llvm/Support/FormatVariadic.h"

#include <gmock/gmock.h>

namespace castnn {
namespace {

using testing::HasSubstr;

const TuningRecord record{"generic", "a device", {{"layer", "a"}}, {{"layer", {{"a", 1e-6}}}}};

llvm::Expected<TuningRecord> parseWith(llvm::StringRef key, llvm::json::Value value) {
  llvm::json::Object json = toJson(record);
  json[key] = std::move(value);
  return parseTuningRecord(llvm::formatv("{0}", llvm::json::Value(std::move(json))).str());
}

std::string errorOf(llvm::Expected<TuningRecord> result) {
  return llvm::toString(result.takeError());
}

TEST(TuningRecord, SurvivesWritingAndIgnoresLaterKeys) {
  EXPECT_EQ(llvm::cantFail(parseWith("later", 1)), record);
}

TEST(TuningRecord, MistakesAreNamed) {
  using llvm::json::Object;
  EXPECT_THAT(errorOf(parseWith("format", 2)), HasSubstr("run `castnn tune` again"));
  EXPECT_THAT(errorOf(parseWith("format", "1")), HasSubstr("whole number"));
  EXPECT_THAT(errorOf(parseWith("variants", Object{{"conv", 3}})), HasSubstr("variants.conv"));
  EXPECT_THAT(errorOf(parseWith("seconds", Object{{"conv", Object{{"a", 0}}}})),
              HasSubstr("above zero"));
  EXPECT_THAT(errorOf(parseTuningRecord("{}")), HasSubstr("not a tuning record"));
  EXPECT_THAT(errorOf(parseTuningRecord(std::string(1'000'000, '['))), HasSubstr("too deeply"));
}

TEST(LayerTrials, AVariantMustBeRightAndWinByTheMargin) {
  LayerTrials layer{.trials = {{.variant = "untuned", .microseconds = 100},
                               {.variant = "close", .microseconds = 98},
                               {.variant = "wrong", .microseconds = 1, .failure = "it differs"}},
                    .margin = 0.03};
  EXPECT_EQ(layer.fastest()->variant, "untuned");
  layer.trials.push_back({.variant = "clear", .microseconds = 96});
  EXPECT_EQ(layer.fastest()->variant, "clear");
}

} // namespace
} // namespace castnn

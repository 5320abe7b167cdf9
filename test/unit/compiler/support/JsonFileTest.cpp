// Numbers at the ends of the 64-bit range read as the right integer, or as none.
#include "compiler/support/JsonFile.h"

#include <gtest/gtest.h>

#include <limits>

namespace castnn {
namespace {

std::optional<int64_t> nestedInteger(const std::string &number) {
  const llvm::json::Object object =
      llvm::cantFail(parseJsonObject(R"({"list": [{"n": )" + number + "}]}"));
  return object.getArray("list")->front().getAsObject()->getInteger("n");
}

TEST(JsonFile, IntegersReachTheEndsOfTheirRange) {
  EXPECT_EQ(nestedInteger("9223372036854775807"), std::numeric_limits<int64_t>::max());
  EXPECT_EQ(nestedInteger("-9223372036854775808"), std::numeric_limits<int64_t>::min());
  EXPECT_EQ(nestedInteger("9e18"), 9'000'000'000'000'000'000);
}

TEST(JsonFile, ANumberPastTheRangeIsNoInteger) {
  for (const char *number : {"9223372036854775808", "9223372036854775808.0",
                             "9223372036854775885.477", "9.223372036854775807e18", "1e19", "-1e19"})
    EXPECT_EQ(nestedInteger(number), std::nullopt) << number;
}

} // namespace
} // namespace castnn

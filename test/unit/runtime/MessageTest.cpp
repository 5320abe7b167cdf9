// Messages stay within their buffer, and stay valid text.
#include "runtime/castnn_message.h"

#include <gtest/gtest.h>

namespace castnn_runtime {
namespace {

TEST(Message, PrintsNumbersAndMarksWhatIsCutOff) {
  char buffer[28];
  Message message(buffer, sizeof buffer);
  EXPECT_STREQ((message << 0 << " " << INT64_MIN).text(), "0 -9223372036854775808");
  EXPECT_STREQ((message << " and more").text(), "0 -9223372036854775808 a...");
  EXPECT_STREQ((message.clear() << UINT64_MAX).text(), "18446744073709551615");
}

TEST(Message, IsNotCutInsideACharacter) {
  char buffer[7];
  EXPECT_STREQ((Message(buffer, sizeof buffer) << "входы").text(), "в....");
}

} // namespace
} // namespace castnn_runtime

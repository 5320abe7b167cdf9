// In a program with bundles of several releases, the first header's types serve them all. So no
// released field may move, and a struct that comes in arrays may not even grow.
#include "runtime/castnn_api.h"
#include "runtime/opencl/castnn_opencl_api.h"

#include <gtest/gtest.h>

namespace {

static_assert(sizeof(void *) == 8, "these are the offsets of 64-bit platforms");

TEST(ApiLayout, ElementsOfArraysKeepTheirSize) {
  EXPECT_EQ(sizeof(castnn_tensor), 88U);
  EXPECT_EQ(sizeof(castnn_opencl_tensor), 80U);
  EXPECT_EQ(sizeof(castnn_tensor_info), 96U);
  EXPECT_EQ(sizeof(castnn_variant_info), 32U);
}

TEST(ApiLayout, OtherStructsGrowOnlyAtTheirEnd) {
  EXPECT_EQ(offsetof(castnn_options, workspace), 16U);
  EXPECT_EQ(offsetof(castnn_options, profile_user), 120U);
  EXPECT_EQ(offsetof(castnn_options, skip_weights_check), 128U);
  EXPECT_EQ(offsetof(castnn_options, seed), 136U);
  EXPECT_EQ(offsetof(castnn_model_info, weight_bytes), 72U);
  EXPECT_EQ(offsetof(castnn_profile_event, duration_ns), 24U);
}

} // namespace

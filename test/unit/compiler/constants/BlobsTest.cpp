// A blob lives exactly as long as an op holds it or a tensor reads it.
#include "compiler/constants/HostTensor.h"
#include "dialects/Registration.h"

#include <gtest/gtest.h>

using namespace mlir;

namespace castnn {
namespace {

struct BlobsTest : testing::Test {
  BlobsTest() { loadDialects(context); }

  HostTensor tensorOf(const std::shared_ptr<std::vector<float>> &elements) {
    return {RankedTensorType::get(std::ssize(*elements), ir.getF32Type()), elements->data(),
            elements};
  }
  graph::ConstantOp constantOf(const std::shared_ptr<std::vector<float>> &elements) {
    return createConstant(ir, ir.getUnknownLoc(), tensorOf(elements));
  }

  MLIRContext context;
  OpBuilder ir{&context};
  std::shared_ptr<std::vector<float>> twos = std::make_shared<std::vector<float>>(1000, 2.0F);
};

TEST_F(BlobsTest, TheLastOpFreesIt) {
  graph::ConstantOp weight = constantOf(twos);
  graph::ConstantOp copy = weight.clone();
  weight.erase();
  EXPECT_EQ(constantData(copy).values<float>().data(), twos->data());
  copy.erase();
  EXPECT_EQ(twos.use_count(), 1);
}

TEST_F(BlobsTest, ATensorOutlivesItsOp) {
  graph::ConstantOp weight = constantOf(twos);
  HostTensor read = constantData(weight);
  weight.erase();
  EXPECT_GT(twos.use_count(), 1);
  read = {};
  EXPECT_EQ(twos.use_count(), 1);
}

TEST_F(BlobsTest, EqualElementsTakeMemoryOnceAndCanComeBack) {
  auto same = std::make_shared<std::vector<float>>(*twos);
  graph::ConstantOp first = constantOf(twos);
  graph::ConstantOp second = constantOf(same);
  EXPECT_EQ(first.getValue(), second.getValue());
  EXPECT_EQ(same.use_count(), 1);
  first.erase();
  second.erase();
  graph::ConstantOp again = constantOf(same);
  EXPECT_EQ(constantData(again).values<float>().data(), same->data());
  again.erase();
}

TEST_F(BlobsTest, AFreedBlobIsNeverReadAsZeros) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  graph::ConstantOp weight = constantOf(twos);
  ElementsAttr stray = weight.getValue();
  weight.erase();
  EXPECT_DEATH(constantData(stray), "read after its last owner was gone");
}

} // namespace
} // namespace castnn

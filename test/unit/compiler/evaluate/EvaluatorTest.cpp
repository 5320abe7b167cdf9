// The evaluator against values worked out by hand.
#include "compiler/evaluate/Evaluator.h"
#include "compiler/emit/GraphBuilder.h"
#include "dialects/Registration.h"

#include "llvm/ADT/APFloat.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

using namespace mlir;
using testing::ElementsAre;
using testing::HasSubstr;

namespace castnn {
namespace {

class EvaluatorTest : public testing::Test {
protected:
  EvaluatorTest() {
    loadDialects(context);
    module = ModuleOp::create(ir.getUnknownLoc());
    ir.setInsertionPointToEnd(module->getBody());
  }

  Value constant(ArrayRef<int64_t> shape, Type element, ArrayRef<double> values) {
    return createConstant(ir, ir.getUnknownLoc(),
                          HostTensor::ofFloats(RankedTensorType::get(shape, element), values));
  }
  SmallVector<double> valuesOf(Value tensor) {
    return llvm::cantFail(evaluator.evaluate(tensor)).floats();
  }
  std::string errorOf(Value tensor) { return toString(evaluator.evaluate(tensor).takeError()); }
  Val position(ElementBuilder &b) { return convert(b.value(b.index(0)), ir.getI32Type()); }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  OpBuilder ir{&context};
  OwningOpRef<ModuleOp> module;
  GraphBuilder graph{ir, NameLoc::get(ir.getStringAttr("node"))};
  Evaluator evaluator;
};

TEST_F(EvaluatorTest, ShortFloatsRoundAsApFloatDoes) {
  for (FloatType type : {ir.getF16Type(), ir.getBF16Type()}) {
    const llvm::fltSemantics &semantics = type.getFloatSemantics();
    auto decoded = [&](unsigned bits) {
      return APFloat(semantics, APInt(16, bits)).convertToDouble();
    };
    std::vector<double> values = {HUGE_VAL, -1e300, 1e-300};
    for (unsigned bits = 0; bits < 0xffff; ++bits)
      for (double value : {decoded(bits), (decoded(bits) + decoded(bits + 1)) / 2})
        if (!std::isnan(value))
          values.push_back(value);
    HostTensor tensor =
        HostTensor::ofFloats(RankedTensorType::get(std::ssize(values), type), values);
    for (auto [at, value] : llvm::enumerate(values)) {
      APFloat rounded(value);
      bool inexact = false;
      rounded.convert(semantics, APFloat::rmNearestTiesToEven, &inexact);
      ASSERT_EQ(tensor.values<uint16_t>()[at], rounded.bitcastToAPInt().getZExtValue()) << value;
      ASSERT_EQ(tensor.floatAt(at), rounded.convertToDouble());
    }
  }
}

TEST_F(EvaluatorTest, IntegersWrapAndKnowTheirSign) {
  Value bytes = constant(3, ir.getI8Type(), {100, -128, -1});
  auto apply = [&](auto function) {
    return valuesOf(
        graph.map(3, [&](ElementBuilder &b) { return function(b.readBroadcast(bytes)); }));
  };
  EXPECT_THAT(apply([](Val x) { return x + x; }), ElementsAre(-56, 0, -2));
  EXPECT_THAT(apply([](Val x) { return x / 3; }), ElementsAre(33, -42, 0));
  EXPECT_THAT(apply([](Val x) { return x.asUnsigned() / 3; }), ElementsAre(33, 42, 85));
  EXPECT_THAT(apply([](Val x) { return x.asUnsigned() > 127; }), ElementsAre(0, 1, 1));
}

TEST_F(EvaluatorTest, ALongIntegerIsRoundedOnceToAFloat) {
  // Just above the middle between two floats, and exactly there as a double.
  int64_t number = (int64_t{1} << 60) + (int64_t{1} << 36) + 1;
  Value longs =
      createConstant(ir, ir.getUnknownLoc(),
                     HostTensor::ofIntegers(RankedTensorType::get({}, ir.getI64Type()), number));
  Value floats =
      graph.map({}, [&](ElementBuilder &b) { return convert(b.read(longs, {}), b.f32()); });
  EXPECT_THAT(valuesOf(floats), ElementsAre(0x1p60 + 0x1p37));
}

TEST_F(EvaluatorTest, LanesLoopAndBranchByThemselves) {
  // The steps that Collatz's sequence takes from 1, 2, 3 and so on.
  Value steps = graph.map(7, [&](ElementBuilder &b) {
    Val start = position(b) + 1;
    return b.whileLoop(
        {start, start.like(0)}, [](const Vals &now) { return now[0] != 1; },
        [&](const Vals &now) {
          Vals next = b.branch(
              now[0] % 2 == 0, [&] { return Vals{now[0] / 2}; },
              [&] { return Vals{now[0] * 3 + 1}; });
          return Vals{next[0], now[1] + 1};
        })[1];
  });
  EXPECT_THAT(valuesOf(steps), ElementsAre(0, 1, 7, 2, 5, 8, 16));
}

TEST_F(EvaluatorTest, ReductionsSpanBatches) {
  Value sums = graph.reduce(3, graph::Combiner::Sum, {7, 101}, [&](ElementBuilder &b) {
    return convert(b.value(b.index(0) + b.index(1) * 101 + b.index(2)), ir.getI64Type());
  });
  EXPECT_THAT(valuesOf(sums), ElementsAre(249571, 249571 + 707, 249571 + 1414));
}

TEST_F(EvaluatorTest, HeavyOpsLeaveNoTraceInTheGraph) {
  Value input = constant({1, 3, 1}, ir.getF32Type(), {1, 2, 3});
  Value filter = constant({1, 3, 1}, ir.getF32Type(), {100, 10, 1});
  int64_t one = 1;
  EXPECT_THAT(valuesOf(graph.conv(input, filter, {1, 3, 1}, {one, one, one}, 1)),
              ElementsAre(12, 123, 230));
  EXPECT_EQ(module->getBody()->getOperations().size(), 3U);
}

TEST_F(EvaluatorTest, OnlyAGuardThatIsReachedFails) {
  auto checked = [&](int64_t limit) {
    return graph.map(4, [&](ElementBuilder &b) {
      Val x = position(b);
      auto guarded = [&] { return Vals{b.guard(x < 2, x, graph::Fault::IndexOutOfRange)}; };
      return b.branch(x < limit, guarded, [&] { return Vals{x}; })[0];
    });
  };
  EXPECT_THAT(valuesOf(checked(2)), ElementsAre(0, 1, 2, 3));
  EXPECT_EQ(errorOf(checked(3)), "node: an index is out of range");
}

TEST_F(EvaluatorTest, RefusesWhatIsTooLargeButReadsThroughIt) {
  Value huge = graph.broadcast(constant({}, ir.getF32Type(), 5), {1 << 20, 1 << 20});
  EXPECT_THAT(errorOf(graph.copy(huge)), HasSubstr("too large"));
  EXPECT_THAT(valuesOf(graph.map(1, [&](ElementBuilder &b) { return b.read(huge, {7, 9}); })),
              ElementsAre(5));
}

TEST_F(EvaluatorTest, LongChainsNeedNoRecursion) {
  Value value = constant({}, ir.getI32Type(), 0.0);
  for (int step = 0; step < 30000; ++step)
    value = graph.map({}, [&](ElementBuilder &b) { return b.read(value, {}) + 1; });
  EXPECT_THAT(valuesOf(value), ElementsAre(30000));
}

} // namespace
} // namespace castnn

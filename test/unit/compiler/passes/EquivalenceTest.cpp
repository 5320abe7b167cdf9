// The models that show what each pass does still compute the same once optimised.
#include "compiler/evaluate/Evaluator.h"
#include "compiler/import/Import.h"
#include "compiler/passes/Passes.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <random>

using namespace mlir;

namespace castnn {
namespace {

std::vector<HostTensor> randomInputs(func::FuncOp model) {
  std::mt19937 random(0);
  std::vector<HostTensor> inputs;
  for (Value argument : model.getArguments()) {
    RankedTensorType type = graph::typeOf(argument);
    std::vector<double> values(type.getNumElements());
    for (double &value : values)
      value = std::uniform_real_distribution(-2.0, 4.0)(random);
    inputs.push_back(HostTensor::ofFloats(type, values));
  }
  return inputs;
}

SmallVector<double> allOutputs(func::FuncOp model) {
  SmallVector<double> values;
  for (const auto &[output, shape] : llvm::cantFail(runModel(model, randomInputs(model))))
    values.append(output.floats());
  return values;
}

TEST(Equivalence, OptimisationKeepsTheResults) {
  int models = 0;
  for (const auto &entry : std::filesystem::directory_iterator(CASTNN_PASS_MODELS)) {
    if (entry.path().extension() != ".onnxtxt")
      continue;
    SCOPED_TRACE(entry.path());
    MLIRContext context(MLIRContext::Threading::DISABLED);
    OwningOpRef<ModuleOp> module = importModel(entry.path().string(), {}, context);
    ASSERT_TRUE(module);
    func::FuncOp model = *module->getOps<func::FuncOp>().begin();
    SmallVector<double> before = allOutputs(model);
    PassManager passes(&context);
    addOptimizationPasses(passes);
    addMemoryPasses(passes);
    ASSERT_TRUE(succeeded(passes.run(*module)));
    for (auto [got, want] : llvm::zip_equal(allOutputs(model), before))
      EXPECT_TRUE(got == want || std::abs(got - want) < 1e-4 * (1 + std::abs(want)))
          << got << " is not " << want;
    ++models;
  }
  EXPECT_GT(models, 10);
}

} // namespace
} // namespace castnn

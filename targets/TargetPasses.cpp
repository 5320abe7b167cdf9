// Wraps selection and generation as passes, and adds the clean-up of kernels.
#include "targets/TargetPasses.h"

#include "dialects/Registration.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace castnn {
namespace {

/// A pass that is given its target, or else makes the one that its options name.
template <typename Derived>
class TargetPass : public PassWrapper<Derived, OperationPass<ModuleOp>> {
public:
  explicit TargetPass(const Target *target = nullptr) : target(target) {}
  TargetPass(const TargetPass &other)
      : PassWrapper<Derived, OperationPass<ModuleOp>>(other), target(other.target) {}

  void getDependentDialects(DialectRegistry &registry) const override {
    registerDialects(registry);
  }

  void runOnOperation() override {
    std::unique_ptr<Target> named;
    if (!target) {
      if (llvm::Error error = createTarget(targetName, {convAlgorithm}).moveInto(named)) {
        this->getOperation().emitError(toString(std::move(error)));
        return this->signalPassFailure();
      }
    }
    if (failed(Derived::run(this->getOperation(), target ? *target : *named)))
      this->signalPassFailure();
  }

private:
  const Target *target;
  Pass::Option<std::string> targetName{*this, "target", llvm::cl::desc("As --target"),
                                       llvm::cl::init("generic")};
  Pass::Option<std::string> convAlgorithm{
      *this, "conv-algorithm", llvm::cl::desc("As --conv-algorithm"), llvm::cl::init("auto")};
};

struct SelectAlgorithms : TargetPass<SelectAlgorithms> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SelectAlgorithms)
  using TargetPass::TargetPass;
  StringRef getArgument() const override { return "castnn-select-algorithms"; }
  StringRef getDescription() const override {
    return "Record each operation's algorithm, and why the others lost";
  }
  static LogicalResult run(ModuleOp module, const Target &target) {
    selectAlgorithms(module, target);
    return success();
  }
};

struct GenerateKernels : TargetPass<GenerateKernels> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(GenerateKernels)
  using TargetPass::TargetPass;
  StringRef getArgument() const override { return "castnn-generate-kernels"; }
  StringRef getDescription() const override {
    return "Replace a planned model with kernels and their launches";
  }
  static LogicalResult run(ModuleOp module, const Target &target) {
    return generateKernels(module, target);
  }
};

} // namespace

void addSelectionPasses(OpPassManager &passes, const Target &target) {
  passes.addPass(std::make_unique<SelectAlgorithms>(&target));
}

void addGenerationPasses(OpPassManager &passes, const Target &target) {
  passes.addPass(std::make_unique<GenerateKernels>(&target));
  OpPassManager &kernels = passes.nest<func::FuncOp>();
  kernels.addPass(createCSEPass());
  kernels.addPass(createCanonicalizerPass());
  kernels.addPass(createLoopInvariantCodeMotionPass());
  kernels.addPass(createCSEPass());
}

void registerTargetPasses() {
  PassRegistration<SelectAlgorithms>();
  PassRegistration<GenerateKernels>();
}

} // namespace castnn

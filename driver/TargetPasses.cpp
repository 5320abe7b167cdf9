#include "driver/TargetPasses.h"

#include "compiler/memory/MemoryPasses.h"
#include "compiler/passes/Passes.h"
#include "compiler/support/Errors.h"
#include "dialects/Registration.h"
#include "driver/TargetRegistry.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace castnn {
namespace {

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
    ModuleOp module = this->getOperation();
    std::unique_ptr<Target> named;
    if (!target) {
      if (llvm::Error error = createNamedTarget(graph::targetOf(module)).moveInto(named)) {
        module.emitError(toString(std::move(error)));
        return this->signalPassFailure();
      }
    }
    const Target &chosen = target ? *target : *named;
    if (!graph::targetOf(module))
      module->setAttr(graph::targetAttrName, chosen.describe(module.getContext()));
    if (failed(static_cast<Derived *>(this)->run(module, chosen)))
      this->signalPassFailure();
  }

protected:
  /// Whether it runs in `castnn-opt`, on IR that a person may have edited.
  bool readsEditedIr() const { return !target; }

private:
  llvm::Expected<std::unique_ptr<Target>> createNamedTarget(graph::TargetAttr recorded) const {
    std::optional<ConvRequest> request = ConvRequest::parse(convAlgorithm);
    if (!request)
      return makeError("unknown convolution algorithm '{0}'", convAlgorithm.getValue());
    if (!recorded)
      return createTarget(targetName, {*request});
    if (targetName.hasValue() && targetName != recorded.getName())
      return makeError("the module was selected for {0}", recorded.getName());
    return createTarget(recorded.getName(),
                        {.convAlgorithm = *request, .precision = recorded.getPrecision()});
  }

  const Target *target;
  Pass::Option<std::string> targetName{*this, "target",
                                       llvm::cl::desc("As --target, for a module that names none"),
                                       llvm::cl::init("generic")};
  Pass::Option<std::string> convAlgorithm{
      *this, "conv-algorithm", llvm::cl::desc("As --conv-algorithm"), llvm::cl::init("auto")};
};

struct SelectAlgorithms : TargetPass<SelectAlgorithms> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SelectAlgorithms)
  using TargetPass::TargetPass;
  StringRef getArgument() const override { return "castnn-select-algorithms"; }
  StringRef getDescription() const override {
    return "Record each operation's algorithm and why the others lost, and fuse groups";
  }
  static LogicalResult run(ModuleOp module, const Target &target) {
    for (func::FuncOp model : module.getOps<func::FuncOp>())
      target.select(model);
    return success();
  }
};

struct Schedule : TargetPass<Schedule> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Schedule)
  using TargetPass::TargetPass;
  StringRef getArgument() const override { return "castnn-schedule"; }
  StringRef getDescription() const override {
    return "Give each operation that has no schedule the default one for its algorithm";
  }
  static LogicalResult run(ModuleOp module, const Target &target) {
    module.walk([&](graph::ProducerOp op) {
      if (graph::scheduleOf(op) || graph::groupOf(op))
        return;
      if (Attribute schedule = target.defaultSchedule(op))
        op->setAttr(graph::scheduleAttrName, schedule);
    });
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
  LogicalResult run(ModuleOp module, const Target &target) const {
    for (func::FuncOp model : module.getOps<func::FuncOp>())
      if (readsEditedIr() && model->hasAttr(graph::arenaBytesAttrName) &&
          failed(verifyMemoryPlan(model)))
        return failure();
    return generateKernels(module, target);
  }
};

struct LegalizeKernels : TargetPass<LegalizeKernels> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LegalizeKernels)
  using TargetPass::TargetPass;
  StringRef getArgument() const override { return "castnn-legalize-kernels"; }
  StringRef getDescription() const override {
    return "Rewrite the operations of kernels that the target has no instructions for";
  }
  static LogicalResult run(ModuleOp module, const Target &target) {
    for (func::FuncOp kernel : module.getOps<func::FuncOp>())
      target.legalize(kernel);
    return success();
  }
};

} // namespace

void addSelectionPass(OpPassManager &passes, const Target *target) {
  passes.addPass(std::make_unique<SelectAlgorithms>(target));
}

void addSchedulingPass(OpPassManager &passes, const Target *target) {
  passes.addPass(std::make_unique<Schedule>(target));
}

void addGenerationPasses(OpPassManager &passes, const Target *target) {
  passes.addPass(std::make_unique<GenerateKernels>(target));
  passes.addNestedPass<func::FuncOp>(createCSEPass());
  passes.addNestedPass<func::FuncOp>(createCanonicalizerPass());
  // The canonicalizer would undo some of this.
  passes.addPass(std::make_unique<LegalizeKernels>(target));
  passes.addNestedPass<func::FuncOp>(createLoopInvariantCodeMotionPass());
  passes.addNestedPass<func::FuncOp>(createCSEPass());
}

void registerTargetPasses() {
  PassRegistration<SelectAlgorithms>();
  PassRegistration<Schedule>();
  PassRegistration<GenerateKernels>();
  PassRegistration<LegalizeKernels>();
  PassPipelineRegistration<>("castnn-lower", "All passes from a selected model to its kernels",
                             [](OpPassManager &passes) {
                               addMemoryPasses(passes);
                               addSchedulingPass(passes, nullptr);
                               addGenerationPasses(passes, nullptr);
                             });
}

} // namespace castnn

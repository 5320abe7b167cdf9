// The `opencl` target: selection for a device profile, generation and printing.
#pragma once

#include "targets/common/Target.h"
#include "targets/opencl/select/OpenCLSelection.h"

namespace castnn::opencl {

class OpenCLTarget : public Target {
public:
  OpenCLTarget(const TargetOptions &options, DeviceProfile profile, TuningRecord tuning)
      : selector{std::move(profile), options.convAlgorithm, options.optimizeSize,
                 std::move(tuning)},
        precision(options.precision) {}

  llvm::StringRef name() const override { return "opencl"; }
  graph::TargetAttr describe(mlir::MLIRContext *context) const override;
  void select(mlir::func::FuncOp model) const override { selector.select(model, precision); }
  mlir::Attribute defaultSchedule(mlir::Operation *op) const override;
  mlir::LogicalResult generate(mlir::Operation *op, PlanBuilder &plan) const override;
  mlir::LogicalResult print(mlir::ModuleOp module, llvm::StringRef prefix,
                            Plan &plan) const override;

protected:
  Selector selector;

private:
  Precision precision;
};

/// Fails if the device profile or the tuning record that `options` name cannot be read.
llvm::Expected<std::unique_ptr<Target>> createOpenCLTarget(const TargetOptions &options);

} // namespace castnn::opencl

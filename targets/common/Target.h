// A target: a backend that generates kernels, and a printer that turns them into source files.
#pragma once

#include "compiler/generate/Backend.h"
#include "compiler/shapes/ConvRequest.h"
#include "dialects/enums/Precision.h"
#include "targets/bundle/Plan.h"

namespace castnn {

struct TargetOptions {
  /// What is asked for is used wherever it applies.
  ConvRequest convAlgorithm;
  /// Keeps weights at about their size in the model, at some cost in speed.
  bool optimizeSize = false;
  /// For OpenCL: a built-in profile's name or a file. May be empty.
  std::string deviceProfile;
  /// A file from `castnn tune`, which only the target that it names follows. May be empty.
  std::string tuningRecord;
  Precision precision = Precision::Fp32;
  /// How many plans the bundle has of one model. They share what its weights may grow by.
  int64_t plansPerModel = 1;
};

class Target : public Backend {
public:
  /// Prints the kernels of `module` into the plan's sources, and sets what else of the plan depends
  /// on the target. Each kernel's symbol, and each file's name, starts with `prefix`.
  virtual mlir::LogicalResult print(mlir::ModuleOp module, llvm::StringRef prefix,
                                    Plan &plan) const = 0;

  /// The variants of a selected operation that `castnn tune` is to time within the whole model.
  virtual std::vector<std::string> variantsToTune(mlir::Operation *op) const { return {}; }
};

} // namespace castnn

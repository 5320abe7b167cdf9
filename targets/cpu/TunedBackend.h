// Lets a tuning record overrule the cost model of a CPU, for convolutions and matrix products.
//
// A variant is named ALGORITHM or ALGORITHM/SCHEDULE. A schedule is what the usual rules give for a
// core with other figures, such as half the cache, so no generator needs to know about tuning.
#pragma once

#include "compiler/generate/cpu/CpuBackend.h"
#include "targets/tuning/TuningRecord.h"

namespace castnn {

class TunedBackend {
public:
  TunedBackend(const InstructionSet &isa, ConvPreference preference, TuningRecord record = {})
      : isa(isa), preference(std::move(preference)), record(std::move(record)) {}

  /// As in `Backend`. The record has its say once the bands are found, and only outside them.
  void lowerPrecision(mlir::Operation *model, Precision precision) const {
    CpuBackend(isa, preference).lowerPrecision(model, precision);
  }
  void select(mlir::Operation *op) const { CpuBackend(isa, preference).select(op); }
  void findBands(mlir::Operation *model) const;
  mlir::LogicalResult generate(mlir::Operation *op, PlanBuilder &plan) const;

  /// Names the layer in tuning records. Empty if `op` cannot be tuned.
  static std::string keyOf(mlir::Operation *op);
  /// The variant that was selected for `op`.
  static std::string variantOf(mlir::Operation *op);
  /// The algorithm in a variant's name.
  static llvm::StringRef algorithmOf(llvm::StringRef variant) { return variant.split('/').first; }

  /// The variants that apply to `op`, which is selected, and that the options allow. Algorithms
  /// come in the order of their estimates, each with its usual schedule first.
  std::vector<std::string> variantsOf(mlir::Operation *op) const;

private:
  std::vector<std::string> algorithmsOf(mlir::Operation *op) const;
  /// Records `variant` in place of the cost model's choice, and the times by which others lost.
  void overrule(mlir::Operation *op, llvm::StringRef variant) const;

  InstructionSet isa;
  ConvPreference preference;
  TuningRecord record;
};

} // namespace castnn

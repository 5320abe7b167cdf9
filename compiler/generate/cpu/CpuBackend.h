// The one generator of all CPU targets, which differ only in their `InstructionSet`.
#pragma once

#include "compiler/generate/Backend.h"
#include "compiler/select/ConvSelection.h"
#include "compiler/select/Precision.h"

namespace castnn {

class CpuBackend {
public:
  CpuBackend(const InstructionSet &isa, ConvPreference preference)
      : isa(isa), preference(std::move(preference)) {}

  /// As in `Backend`.
  void lowerPrecision(mlir::Operation *model, Precision precision) const;
  void select(mlir::Operation *op) const;
  void findBands(mlir::Operation *model) const;
  mlir::LogicalResult generate(mlir::Operation *op, PlanBuilder &plan) const;

private:
  InstructionSet isa;
  ConvPreference preference;
};

} // namespace castnn

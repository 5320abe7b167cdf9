// Chooses by cost the convolutions and pools that work on planes (NCHW), which spares the
// transposes at a model's edges, and fills the vectors of layers with few channels.
#pragma once

#include "dialects/cpu/CpuAttributes.h"
#include "targets/cpu/schedule/PlanarSchedule.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/Error.h"

namespace castnn::cpu {

/// Comes after the layers have their algorithms for NHWC.
void choosePlanarLayers(mlir::func::FuncOp model, const InstructionSet &isa);

/// Why a convolution or a pool cannot work on planes.
std::optional<std::string> whyNotPlanar(mlir::Operation *op, const InstructionSet &isa);

PlanarAttr planarScheduleFor(mlir::Operation *op, const InstructionSet &isa);
/// Checks a schedule that a person may have written.
llvm::Expected<PlanarSchedule> readPlanarSchedule(mlir::Operation *op, PlanarAttr attr,
                                                  const InstructionSet &isa);

} // namespace castnn::cpu

// Asks the cost model for schedules, and gives them as attributes.
#pragma once

#include "dialects/cpu/CpuAttributes.h"
#include "targets/cpu/generate/conv/DepthFirstKernel.h"
#include "targets/cpu/schedule/BlockGemmSchedule.h"
#include "targets/cpu/schedule/WinogradSchedule.h"

namespace castnn::cpu {

/// Null if the algorithm of `op`, which must apply to it, takes no schedule.
mlir::Attribute scheduleFor(mlir::Operation *op, const InstructionSet &isa);

/// Gives each layer its part of `schedule`, and gives the part that is the group's own.
DepthFirstAttr writeLayerSchedules(FusedLayers layers, const DepthFirstSchedule &schedule,
                                   const InstructionSet &isa);

/// The GEMM of a matmul, or of an int8 pointwise convolution, whose depth counts elements.
GemmShape rowGemmOf(mlir::Operation *op);

/// Nothing unless `op` is a matmul whose weights allow int8 activations, in blocks that suit them.
std::optional<BlockGemmShape> blockGemmOf(mlir::Operation *op);

/// Those that can compute the GEMM of `op`. The first always may.
llvm::SmallVector<GemmInstruction, 2> instructionsFor(mlir::Operation *op,
                                                      const InstructionSet &isa);

/// Whether a matmul may have an `unpacked_gemm`.
bool canStayUnpacked(mlir::Operation *op);

WinogradAttr toAttr(mlir::Operation *op, const WinogradSchedule &schedule,
                    const InstructionSet &isa);

} // namespace castnn::cpu

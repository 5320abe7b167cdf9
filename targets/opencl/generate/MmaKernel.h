// The GEMM kernel for tensor cores.
#pragma once

#include "targets/opencl/generate/TileGroup.h"
#include "targets/opencl/schedule/MmaSchedule.h"

namespace castnn::opencl {

/// Takes four neighbouring terms of a row of the tile's left matrix, as floats of any type.
using TermWriter = llvm::function_ref<void(const Index &row, const Index &first, Val terms)>;
/// Has a work-group compute all terms of its tile's rows.
using PrologueEmitter = llvm::function_ref<void(KernelBuilder &, TileGroup &, TermWriter)>;

/// Adds the launches of `gemm`. There is a `prologue` if the layer has one.
void addMmaGemm(PlanBuilder &plan, mlir::Operation *op, const Gemm &gemm, const MmaLayer &layer,
                const MmaSchedule &schedule, PrologueEmitter prologue = nullptr);

} // namespace castnn::opencl

// Chooses the schedules that only some devices can run, and fuses prologues into them.
#pragma once

#include "dialects/opencl/OpenCLAttributes.h"
#include "targets/opencl/schedule/MmaSchedule.h"
#include "targets/tuning/TuningRecord.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace castnn::opencl {

/// Those that apply: the tuned one, if any, and then the fastest first.
std::vector<MmaSchedule> mmaSchedulesOf(const MmaLayer &layer, const DeviceProfile &profile,
                                        const TuningRecord &tuning);

MmaAttr toAttr(mlir::MLIRContext *context, MmaInput input, const MmaSchedule &schedule);

/// Makes a fused group of each norm or depthwise layer and the GEMM after it, where the launch that
/// this saves is worth computing the rows again for each tile of columns.
void fusePrologues(mlir::func::FuncOp model, const DeviceProfile &profile,
                   const TuningRecord &tuning);

} // namespace castnn::opencl

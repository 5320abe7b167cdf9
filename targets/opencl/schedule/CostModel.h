// Estimates how long kernels take, in microseconds. Finite for any shape and profile.
#pragma once

#include "targets/opencl/schedule/MmaSchedule.h"

namespace castnn::opencl {

/// One launch of the tiled kernel, without the one that adds up the partial sums of split-K.
double gemmMicroseconds(const GemmSchedule &schedule, const GemmShape &shape,
                        const DeviceProfile &profile);

/// All launches of a GEMM on tensor cores, with its prologue.
double mmaMicroseconds(const MmaSchedule &schedule, const MmaLayer &layer,
                       const DeviceProfile &profile);

/// The layer's prologue as a launch of its own.
double producerMicroseconds(const MmaLayer &layer, const DeviceProfile &profile);

/// One launch of a kernel that does little but move this many bytes.
double streamingMicroseconds(double bytes, const DeviceProfile &profile);

} // namespace castnn::opencl

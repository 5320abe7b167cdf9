// Estimates how long kernels take, in microseconds. Finite for any shape and profile.
#pragma once

#include "targets/opencl/schedule/GemmSchedule.h"

namespace castnn::opencl {

/// One launch of the tiled kernel, without the one that adds up the partial sums of split-K.
double gemmMicroseconds(const GemmSchedule &schedule, const GemmShape &shape,
                        const DeviceProfile &profile);

/// One launch of a kernel that does little but move this many bytes.
double streamingMicroseconds(double bytes, const DeviceProfile &profile);

} // namespace castnn::opencl

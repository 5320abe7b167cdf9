// Turns a convolution or a matmul of dequantised int8 or uint8 tensors into the quantised op.
#pragma once

#include "dialects/graph/GraphOps.h"

namespace castnn {

/// Leaves `op` alone unless it can be computed exactly on the 8-bit integers.
void quantizeGemm(graph::ProducerOp op);

} // namespace castnn

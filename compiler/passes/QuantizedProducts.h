// Turns a convolution or a matmul of dequantised bytes into the quantised op.
#pragma once

#include "dialects/graph/GraphOps.h"

namespace castnn {

/// Leaves `op` alone unless its sums can be taken on the bytes, exactly.
void quantizeProduct(graph::ProducerOp op);

} // namespace castnn

// Winograd's algorithm for dense 3x3 convolutions.
#pragma once

#include "targets/opencl/generate/Packing.h"
#include "targets/opencl/schedule/Variants.h"

namespace castnn::opencl {

/// The filter of a conv that Winograd's algorithm applies to, as a matrix for each tap.
HostTensor packTaps(graph::ConvOp conv);

/// Adds the transforms and the GEMMs. A session transforms `taps` once, and keeps the result.
/// Without them the filter is compressed, and each run transforms it.
void addWinograd(PlanBuilder &plan, graph::ConvOp conv, const Weights &taps, const Variant &variant,
                 llvm::ArrayRef<Tile> tiles);

} // namespace castnn::opencl

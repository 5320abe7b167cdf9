// Winograd's algorithm for dense 3x3 convolutions.
#pragma once

#include "targets/opencl/generate/Packing.h"
#include "targets/opencl/schedule/Variants.h"

namespace castnn::opencl {

/// The filter of a conv that Winograd's algorithm applies to, transformed for tiles of this side.
HostTensor transformFilter(graph::ConvOp conv, int64_t tile);

/// Adds the input transform, the GEMMs and the output transform. Without `transformed`, the filter
/// is compressed, and a further launch transforms it.
void addWinograd(PlanBuilder &plan, graph::ConvOp conv, const Weights &transformed,
                 const Variant &variant, llvm::ArrayRef<Tile> tiles);

} // namespace castnn::opencl

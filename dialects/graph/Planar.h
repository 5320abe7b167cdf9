// The decision that a convolution or a pool works on planes (NCHW), though its types are NHWC.
#pragma once

#include "mlir/IR/Operation.h"

namespace castnn::graph {

/// From selection: the op's vectors run along the lines of its input and of its result, and so
/// memory planning gives each channel of that result a plane.
constexpr llvm::StringLiteral planarAttrName = "graph.planar";

inline bool isPlanar(mlir::Operation *op) { return op && op->hasAttr(planarAttrName); }

} // namespace castnn::graph

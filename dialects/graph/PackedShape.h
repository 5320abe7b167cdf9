// How a model's argument or result holds elements of fewer than 8 bits.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace castnn::graph {

/// Such a tensor is a vector of bytes, as in ONNX's `raw_data`; this attribute has its own shape.
constexpr llvm::StringLiteral packedShapeAttrName = "graph.shape";

} // namespace castnn::graph

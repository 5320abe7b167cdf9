// Reads the sizes that selection needs off graph operations.
#pragma once

#include "compiler/rewrite/Graph.h"
#include "compiler/select/ConvShape.h"
#include "dialects/graph/GraphOps.h"

namespace castnn {

ConvShape convShapeOf(graph::ConvOp conv);
/// As a depthwise convolution.
ConvShape convShapeOf(graph::PoolOp pool);

/// Whether the operands of `op`, and the value that it hands its epilogue, are float32. The left
/// operand of a product with narrow weights may also hold bfloat16s.
bool computesInFloat32(graph::ProducerOp op);

bool hasEmptyOperand(mlir::Operation *op);

/// The bytes that reading all of `tensor` takes, with a broadcast element counted once.
int64_t distinctBytes(mlir::Value tensor);

} // namespace castnn

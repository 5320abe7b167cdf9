// Reads the sizes that selection needs off graph operations.
#pragma once

#include "compiler/rewrite/Graph.h"
#include "compiler/shapes/ConvShape.h"
#include "dialects/graph/GraphOps.h"

namespace castnn {

ConvShape convShapeOf(graph::ConvOp conv);
/// As a depthwise convolution.
ConvShape convShapeOf(graph::PoolOp pool);

/// Of either.
ConvShape windowShapeOf(graph::ProducerOp op);

/// Whether the operands of `op`, and the value that it hands its epilogue, are float32. The left
/// operand of a GEMM with compressed weights may also hold bf16.
bool computesInFloat32(graph::ProducerOp op);

/// Whether `op` is such a GEMM of bf16.
bool takesBf16(mlir::Operation *op);

bool hasEmptyOperand(mlir::Operation *op);

/// The bytes that reading all of `tensor` takes, with a broadcast element counted once.
int64_t distinctBytes(mlir::Value tensor);

} // namespace castnn

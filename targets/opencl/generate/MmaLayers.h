// A convolution or a matmul, as the `MmaLayer` that tensor cores take.
#pragma once

#include "targets/opencl/generate/Layers.h"
#include "targets/opencl/schedule/MmaSchedule.h"

namespace castnn::opencl {

/// The input in which `--precision` lets tensor cores multiply the floats of `op`.
std::optional<MmaInput> allowedInputOf(mlir::Operation *op);

/// Whether the precision and the types of a conv or a matmul let it multiply `input`.
bool mayMultiply(graph::ProducerOp op, MmaInput input);

/// The input for tensor cores, if the layer's precision and its sizes suit them.
std::optional<MmaInput> bestInputOf(graph::ProducerOp op);

/// The epilogue's reads of activations that are as large as the result.
llvm::SmallVector<graph::ReadOp> shortcutsOf(graph::ProducerOp op);

MmaLayer mmaLayerOf(graph::ProducerOp op, MmaInput input);

/// Whether an operand is stored as the packs of `input`, as far as its type and its shape tell.
bool hasLeftPacks(graph::ProducerOp op, MmaInput input);
bool hasRightPacks(graph::ProducerOp op, MmaInput input);

} // namespace castnn::opencl

// What a backend does with an attention that its fused kernel does not suit.
#pragma once

#include "compiler/generate/Backend.h"
#include "dialects/graph/GraphOps.h"

namespace castnn {

constexpr llvm::StringLiteral fusedAttention = "attention";

/// Replaces `op` with two matmuls and a softmax, and calls `select` on each. The softmax records
/// the `reason`.
void selectUnfused(graph::AttentionOp op, llvm::StringRef reason,
                   llvm::function_ref<void(mlir::Operation *)> select);

} // namespace castnn

// What each scalar op computes, for a batch of lanes.
#pragma once

#include "compiler/constants/Lanes.h"

#include "mlir/IR/Operation.h"

#include <functional>

namespace castnn {

using LaneFunction = std::function<void(Lane *result, const Lane *const *operands, int64_t count)>;

/// What an op of `arith` or `math` computes, before rounding to its type; null for one that is not
/// known. It is defined for all operands, since lanes that are switched off hold anything.
LaneFunction laneFunctionOf(mlir::Operation *op);

} // namespace castnn

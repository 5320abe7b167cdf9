// Chooses the algorithms of all CPU targets, which differ only in their `InstructionSet`.
#pragma once

#include "dialects/graph/GraphOps.h"
#include "targets/cpu/schedule/ConvSelection.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace castnn::cpu {

/// Rounds to 16 bits what `precision` allows and the target gains by.
void lowerPrecision(mlir::func::FuncOp model, Precision precision, const InstructionSet &isa,
                    const ConvPreference &preference);

/// Records the algorithm of a heavy op, or replaces the op.
void selectAlgorithm(mlir::Operation *op, const InstructionSet &isa,
                     const ConvPreference &preference);

/// Why the algorithm that `op` has cannot compute it.
std::optional<std::string> whyAlgorithmFails(mlir::Operation *op, const InstructionSet &isa);

// The same two for a quantised op.
void selectInt8Algorithm(mlir::Operation *op, const InstructionSet &isa, ConvRequest request);
std::optional<std::string> whyInt8AlgorithmFails(mlir::Operation *op, Algorithm algorithm,
                                                 const InstructionSet &isa);

} // namespace castnn::cpu

// Gives every elementwise op on vectors, of any number type, a form that the CPU targets can print.
#pragma once

#include "compiler/emit/Builder.h"

namespace castnn {

/// The targets' headers have arithmetic on 32-bit and 64-bit lanes. Shorter integers are promoted,
/// conversions go through int32, division through float64, and whatever is left runs lane by lane.
void legalizeVectors(mlir::Operation *kernel);

/// Computes in 32 bits the 64-bit arithmetic of which only the low half is used.
void narrowIntegers(mlir::Operation *kernel);

/// A conversion in steps that the targets have; null if `op` is such a step.
Val legalConversion(Builder &b, mlir::Operation *op);
/// The op `arith.<name>` to `element`. It is not folded, which would join such steps again.
Val convertBy(llvm::StringRef name, Val operand, mlir::Type element);

/// What the elementwise `op` gives, from its scalar form in a loop over the lanes.
Val laneByLane(Builder &b, mlir::Operation *op);
/// That if `isRare` holds in some lane, and else `usual`.
Val unlessRare(Val isRare, mlir::Operation *op, llvm::function_ref<Val()> usual);

} // namespace castnn

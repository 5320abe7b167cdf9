// Products of bfloat16s, for `--precision bf16` on a target that has their dot product.
#pragma once

#include "compiler/generate/cpu/product/ProductStep.h"
#include "compiler/select/ConvSelection.h"

namespace castnn::cpu {

/// Gives each product whose weights are narrow bfloat16s, and that gains by it, a left operand of
/// bfloat16s too. That marks it for the dot product.
void feedDotProducts(mlir::func::FuncOp model, const InstructionSet &isa,
                     const ConvPreference &preference);

/// The step for a product with this left operand: one float, or a pair of bfloat16s.
const ProductStep &stepFor(mlir::Value lhs);

} // namespace castnn::cpu

// Recognises the floats that a model makes from 16-bit or quantised constants.
#pragma once

#include "compiler/constants/CompressedData.h"
#include "compiler/emit/GraphBuilder.h"

namespace castnn {

/// A look-up table of fewer elements is not worth keeping compressed.
constexpr int64_t leastTableElements = 1024;

/// The constant that most of `tensor` comes from, if all of it is a few steps from constants, and
/// that one holds 16-bit floats or 8-bit integers. Otherwise null.
mlir::Value compressedSourceOf(mlir::Value tensor);

/// The 16-bit float type in which `constant` is stored; null for any other.
mlir::Type halfTypeOf(mlir::Value constant);

/// Builds the element of `tensor` at `indices`, with every map that leads to it inlined.
Val widenElement(ElementBuilder &b, mlir::Value tensor, llvm::ArrayRef<Index> indices);

/// The elements of `tensor`, an `f32` tensor that is no constant, exactly and in fewer bits.
std::optional<CompressedData> compressedFormOf(mlir::Value tensor);

} // namespace castnn

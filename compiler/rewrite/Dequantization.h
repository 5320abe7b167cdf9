// Recognises tensors made from int8 or uint8 *codes*: dequantised, or only widened and centred.
#pragma once

#include "compiler/emit/GraphBuilder.h"

namespace castnn {

/// A scale or a zero point: one number, or a tensor that has one for each element.
struct QuantizationParameter {
  bool isConstant() const { return !tensor; }
  bool equals(double number) const { return isConstant() && constant == number; }
  /// Whether it changes along dimension `dim` of the quantised tensor.
  bool variesAlong(size_t dim) const;
  /// Whether it changes along any dimension but the first.
  bool variesBesideFirst() const;
  /// Its value, as a `type`, for the element of the quantised tensor that is `at`.
  Val read(ElementBuilder &b, llvm::ArrayRef<Index> at, mlir::Type type) const;

  double constant = 0;
  /// If set, takes the place of `constant`. `indices` are in terms of the quantised tensor's.
  mlir::Value tensor;
  Indices indices;
  bool isUnsigned = false;
};

/// A tensor of `f32` or `i32` whose elements are `(code - zeroPoint) * scale`.
struct Dequantization {
  /// Looks through views.
  static std::optional<Dequantization> of(mlir::Value tensor);

  /// A view of the codes in the tensor's own shape.
  mlir::Value codes(GraphBuilder &graph) const { return graph.view(source, shape, indices); }
  /// A constant zero point as a quantised op takes it; zero for any other.
  mlir::IntegerAttr zeroPointAttr() const;

  Shape shape;
  mlir::Value source;
  Indices indices;
  bool isUnsigned = false;
  QuantizationParameter zeroPoint;
  QuantizationParameter scale;
};

/// The scalar `code = saturate(roundEven(quotient) + zeroPoint)`, with a constant zero point.
struct Rounding {
  /// Matches the ops that end in `code`.
  static std::optional<Rounding> of(mlir::Value code);

  mlir::Value quotient;
  /// The ops that hold the quotient within `least` and `greatest`, and their result once rounded.
  mlir::Operation *raise = nullptr;
  mlir::Operation *lower = nullptr;
  mlir::Value rounded;
  double least = 0;
  double greatest = 0;
  int64_t zeroPoint = 0;

  /// Whether no code wraps around, if it is read as unsigned or else as signed.
  bool fits(bool isUnsigned) const;
};

} // namespace castnn

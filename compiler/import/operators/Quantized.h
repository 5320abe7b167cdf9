// Converts between real tensors and quantised ones.
#pragma once

#include "compiler/import/Operator.h"

namespace castnn::onnx {

/// The real value is `(element - zeroPoint) * scale`. Both broadcast to the tensor.
struct Quantization {
  /// From operands `first` and `first + 1`, which hold one number each.
  static Expected<Quantization> perTensor(Node &node, size_t first);

  Tensor scale;
  /// Null for 0.
  Tensor zeroPoint;
};

/// Rounds a quotient by the scale to the nearest even, adds `zeroPoint` unless that is null, and
/// saturates.
Val quantizeElement(Val quotient, Val zeroPoint, DType to);

/// The result of `dequantize` has the scale's type.
Tensor quantize(TensorBuilder &builder, const Tensor &x, const Quantization &how, DType to);
Tensor dequantize(TensorBuilder &builder, const Tensor &x, const Quantization &how);

struct QuantizedTensor {
  Tensor elements;
  Quantization how;
};

/// To uint8, with the scale that just covers the elements and 0.
QuantizedTensor quantizeDynamically(TensorBuilder &builder, const Tensor &x);
/// There and back. The passes run a GEMM of this and of dequantised weights in int8.
inline Tensor roundDynamically(TensorBuilder &builder, const Tensor &x) {
  auto [elements, how] = quantizeDynamically(builder, x);
  return dequantize(builder, elements, how);
}

} // namespace castnn::onnx

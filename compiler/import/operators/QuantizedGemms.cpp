// Convolutions and matmuls of quantised tensors. Integers are summed exactly, in 32 bits.
#include "compiler/import/operators/Elementwise.h"
#include "compiler/import/operators/Quantized.h"
#include "compiler/import/operators/Window.h"

namespace castnn::onnx {
namespace {

/// `numbers` as they broadcast to `sizes`; a vector goes with the axis that is `fromEnd` before the
/// last. Null stays null.
Expected<Tensor> alignedWith(Node &node, Tensor numbers, const Sizes &sizes, int64_t fromEnd) {
  if (!numbers || numbers.elementCount() == 1)
    return numbers ? node.reshape(numbers, {}) : numbers;
  if (numbers.rank() == 1)
    numbers = node.reshape(numbers, numbers.sizes() + Shape(fromEnd, 1));
  return node.broadcastTo(numbers, sizes);
}

/// `x` less its zero point, in the type that products are summed in.
Expected<Tensor> centered(Node &node, const Tensor &x, const Tensor &zeroPoint, int64_t fromEnd) {
  DType sum = isFloat(x.dtype) ? DType::Float : DType::Int32;
  if (!zeroPoint)
    return node.cast(x, sum);
  Tensor zero = TRY(alignedWith(node, zeroPoint, x.sizes(), fromEnd));
  return node.elementwise(sum, {x, zero}, [&](ArrayRef<Val> in) {
    Val element = castElement(in[0], sum);
    return element - castElement(in[1], sum);
  });
}

/// The zero points may go with the left operand's rows and the right one's columns.
Expected<Tensor> exactMatMul(Node &node, const QuantizedTensor &lhs, const QuantizedTensor &rhs) {
  Tensor left = TRY(centered(node, lhs.elements, lhs.how.zeroPoint, 1));
  Tensor right = TRY(centered(node, rhs.elements, rhs.how.zeroPoint, 0));
  if (left.dtype != right.dtype)
    return node.matmul(node.cast(left, DType::Float), node.cast(right, DType::Float));
  return node.matmul(left, right);
}

/// The filter's zero point may go with the output channels; `bias` may be null.
Expected<Tensor> exactConv(Node &node, const QuantizedTensor &x, const QuantizedTensor &filter,
                           Tensor bias) {
  int64_t groups = TRY(node.size("group", 1, 1));
  Window window = TRY(readConvWindow(node, x.elements, filter.elements, groups));
  bias = TRY(node.conform(bias, "the bias", {filter.elements.size(0)}));
  Tensor input = TRY(centered(node, x.elements, x.how.zeroPoint, window.rank()));
  Tensor weights = TRY(centered(node, filter.elements, filter.how.zeroPoint, window.rank() + 1));
  return convolve(node, input, weights, window, groups,
                  [&](ElementBuilder &b, ArrayRef<Index> at, Val sum) {
                    return bias ? sum + castElement(bias.read(b, at[1]), DType::Int32) : sum;
                  });
}

/// The scales of a GEMM's operands, which broadcast to its result.
struct Scales {
  static Expected<Scales> of(Node &node, const Tensor &sums, const Tensor &left,
                             const Tensor &right, int64_t rightFromEnd = 0) {
    return Scales{TRY(alignedWith(node, left, sums.sizes(), 1)),
                  TRY(alignedWith(node, right, sums.sizes(), rightFromEnd))};
  }
  Val read(ElementBuilder &b) const {
    Val first = convert(left.read(b), b.f32()) * factor;
    return first * convert(right.read(b), b.f32());
  }

  Tensor left;
  Tensor right;
  double factor = 1;
};

/// Takes the result's scale and zero point from operand `first` and the next.
Expected<Tensor> requantize(Node &node, const Tensor &sums, const Scales &scales, size_t first) {
  Tensor scale = TRY(alignedWith(node, node.input(first), sums.sizes(), 1));
  Tensor zeroPoint = TRY(alignedWith(node, node.input(first + 1), sums.sizes(), 1));
  return node.map(zeroPoint.dtype, sums.sizes(), [&](ElementBuilder &b) {
    Val both = scales.read(b);
    Val ratio = both / convert(scale.read(b), b.f32());
    Val quotient = convert(sums.read(b), b.f32()) * ratio;
    return castElement(quantizeElement(quotient, zeroPoint.read(b), zeroPoint.dtype),
                       zeroPoint.dtype);
  });
}

/// `bias` may be null.
Expected<Tensor> rescale(Node &node, const Tensor &sums, const Scales &scales, Tensor bias) {
  bias = TRY(alignedWith(node, bias, sums.sizes(), 0));
  return node.map(scales.left.dtype, sums.sizes(), [&](ElementBuilder &b) {
    Val steps = convert(sums.read(b), b.f32());
    Val real = convert(steps * scales.read(b), scales.left.elementType());
    return bias ? real + bias.read(b) : real;
  });
}

/// A tensor, its scale and its zero point, from operand `first` on.
QuantizedTensor operandAt(Node &node, size_t first) {
  return {node.input(first), {node.input(first + 1), node.input(first + 2)}};
}

QuantizedTensor unscaledOperand(Node &node, size_t index) {
  return {node.input(index), {{}, node.input(index + 2)}};
}

Expected<Results> matMulInteger(Node &node) {
  return exactMatMul(node, unscaledOperand(node, 0), unscaledOperand(node, 1));
}

Expected<Results> convInteger(Node &node) {
  return exactConv(node, unscaledOperand(node, 0), unscaledOperand(node, 1), {});
}

Expected<Results> qLinearMatMul(Node &node) {
  Tensor sums = TRY(exactMatMul(node, operandAt(node, 0), operandAt(node, 3)));
  return requantize(node, sums, TRY(Scales::of(node, sums, node.input(1), node.input(4))), 6);
}

Expected<Results> qLinearConv(Node &node) {
  Tensor sums = TRY(exactConv(node, operandAt(node, 0), operandAt(node, 3), node.input(8)));
  Tensor inputScale = TRY(node.scalar(1));
  Scales scales = TRY(Scales::of(node, sums, inputScale, node.input(4), sums.rank() - 2));
  return requantize(node, sums, scales, 6);
}

Expected<Results> qGemm(Node &node) {
  auto matrix = [&](size_t first, StringRef transposes) -> Expected<QuantizedTensor> {
    QuantizedTensor x = operandAt(node, first);
    TRY(expectRank(x.elements, "each matrix", 2));
    if (node.flag(transposes))
      x.elements = node.transpose(x.elements, {1, 0});
    return x;
  };
  QuantizedTensor lhs = TRY(matrix(0, "transA"));
  Tensor sums = TRY(exactMatMul(node, lhs, TRY(matrix(3, "transB"))));
  if (node.input(6))
    sums = TRY(plus(node, sums, node.cast(node.input(6), DType::Int32)));
  Scales scales = TRY(Scales::of(node, sums, node.input(1), node.input(4)));
  scales.factor = node.real("alpha", 1);
  if (!node.input(7) != !node.input(8))
    return makeError("the result's scale and zero point go together");
  return node.input(7) ? requantize(node, sums, scales, 7) : rescale(node, sums, scales, {});
}

Expected<Results> matMulToFloat(Node &node, const QuantizedTensor &lhs, const QuantizedTensor &rhs,
                                const Tensor &bias) {
  Tensor sums = TRY(exactMatMul(node, lhs, rhs));
  return rescale(node, sums, TRY(Scales::of(node, sums, lhs.how.scale, rhs.how.scale)), bias);
}

Expected<Results> matMulIntegerToFloat(Node &node) {
  return matMulToFloat(node, {node.input(0), {node.input(2), node.input(4)}},
                       {node.input(1), {node.input(3), node.input(5)}}, node.input(6));
}

Expected<Results> dynamicQuantizeMatMul(Node &node) {
  return matMulToFloat(node, quantizeDynamically(node, node.input(0)), operandAt(node, 1),
                       node.input(4));
}

constexpr Operator operators[] = {
    {"ConvInteger", 10, "IK|IK", convAttributes, convInteger},
    {"MatMulInteger", 10, "IK|IK", "", matMulInteger},
    {"QLinearConv", 10, "IfIKfKfi|i", convAttributes, qLinearConv},
    {"QLinearMatMul", 10, "NfNTfTfn", "", qLinearMatMul},
    {"com.microsoft.DynamicQuantizeMatMul", 1, "FIF|IF", "", dynamicQuantizeMatMul},
    {"com.microsoft.MatMulIntegerToFloat", 1, "IKFF|IKF", "", matMulIntegerToFloat},
    {"com.microsoft.QGemm", 1, "IFIKFK|iFi", "alpha transA transB", qGemm},
};

} // namespace

ArrayRef<Operator> quantizedGemmOperators() { return operators; }

} // namespace castnn::onnx

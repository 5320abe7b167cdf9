// QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear.
#include "compiler/import/operators/Quantized.h"

#include "compiler/import/tensors/LowBitTypes.h"

namespace castnn::onnx {

Expected<Quantization> Quantization::perTensor(Node &node, size_t first) {
  if (!node.input(first) || !isFloat(node.input(first).dtype))
    return makeError("input {0} must be a scale, which is a float", first);
  return Quantization{TRY(node.scalar(first)), TRY(node.scalar(first + 1))};
}

/// Saturates before it rounds, so that each step is one vector instruction. NaN gives the least.
static Val quantizeTo8Bits(Val quotient, Val zeroPoint, DType to) {
  Builder &b = quotient.builder();
  Val zero =
      zeroPoint ? convert(zeroPoint, b.ir().getI32Type()) : b.integer(0, b.ir().getI32Type());
  auto limit = [&](int64_t code) { return convert(code - zero, quotient.type()).get(); };
  int64_t least = isSigned(to) ? -128 : 0;
  Val above = b.apply("arith.maxnumf", {quotient.get(), limit(least)}, quotient.type());
  Val within = b.apply("arith.minnumf", {above.get(), limit(least + 255)}, quotient.type());
  Val steps = convert(roundEven(within), zero.type());
  return convert(steps + zero, b.ir().getI8Type(), isUnsigned(to));
}

Val quantizeElement(Val quotient, Val zeroPoint, DType to) {
  if (to == DType::Int8 || to == DType::UInt8)
    return quantizeTo8Bits(quotient, zeroPoint, to);
  Val steps = isFloat(to) ? quotient : roundEven(quotient);
  // Adding a zero would lose the sign of a zero.
  if (zeroPoint && isFloat(to))
    steps = select(zeroPoint == 0, steps, steps + convert(zeroPoint, steps.type()));
  else if (zeroPoint)
    steps = steps + convert(zeroPoint, steps.type());
  return isFloat(to) ? steps : saturate(steps, to);
}

static Val quantizeAt(ElementBuilder &b, const Tensor &x, const Quantization &how, DType precision,
                      DType to) {
  Val element = castElement(x.read(b), precision);
  Val quotient = castElement(element / castElement(how.scale.read(b), precision), precision);
  return quantizeElement(quotient, how.zeroPoint ? how.zeroPoint.read(b) : Val(), to);
}

Tensor quantize(TensorBuilder &builder, const Tensor &x, const Quantization &how, DType to) {
  return builder.map(to, x.sizes(), [&](ElementBuilder &b) {
    return castElement(quantizeAt(b, x, how, DType::Float, to), to);
  });
}

Tensor dequantize(TensorBuilder &builder, const Tensor &x, const Quantization &how) {
  return builder.map(how.scale.dtype, x.sizes(), [&](ElementBuilder &b) {
    Val scale = how.scale.read(b);
    Val steps = convert(x.read(b), scale.type());
    if (how.zeroPoint)
      steps = steps - convert(how.zeroPoint.read(b), scale.type());
    return steps * scale;
  });
}

QuantizedTensor quantizeDynamically(TensorBuilder &builder, const Tensor &x) {
  auto extreme = [&](graph::Combiner combiner) {
    return builder.reduceAxes(
        x, axesBetween(0, x.rank()), false, combiner, nullptr,
        [&](ElementBuilder &, Val found) { return combine(combiner, found, found.like(0)); });
  };
  Tensor least = extreme(graph::Combiner::Min);
  Tensor greatest = extreme(graph::Combiner::Max);
  Quantization how;
  how.scale = builder.map(x.dtype, Sizes(), [&](ElementBuilder &b) {
    Val top = greatest.read(b);
    Val range = top - least.read(b);
    return select(range == 0, range.like(1), range) / 255;
  });
  how.zeroPoint = builder.map(DType::UInt8, Sizes(), [&](ElementBuilder &b) {
    Val depth = -least.read(b);
    return quantizeElement(depth / how.scale.read(b), {}, DType::UInt8);
  });
  return {quantize(builder, x, how, DType::UInt8), how};
}

namespace {

/// A scale or a zero point, for the tensor, for an axis or for blocks, made to broadcast to `x`.
Expected<Tensor> spread(Node &node, const Tensor &x, const Tensor &numbers, StringRef role) {
  if (!numbers || numbers.elementCount() == 1)
    return numbers ? node.reshape(numbers, {}) : numbers;
  int64_t axis = TRY(node.axis("axis", 1, x.rank()));
  int64_t block = TRY(node.size("block_size", 0, 0));
  if (block == 0) {
    return node.view(TRY(node.conform(numbers, role, {x.size(axis)})), x.shape(),
                     [&](ArrayRef<Index> at) { return Indices{at[axis]}; });
  }
  Sizes sizes = x.sizes();
  sizes[axis] = node.sizeOf(ceilDiv(sizes[axis].expr(), block));
  return node.view(TRY(node.conform(numbers, role, sizes)), x.shape(),
                   [&](ArrayRef<Index> at) { return replaced(at, axis, at[axis] / block); });
}

Expected<Quantization> readQuantization(Node &node) {
  return Quantization{TRY(spread(node, node.input(0), node.input(1), "the scale")),
                      TRY(spread(node, node.input(0), node.input(2), "the zero point"))};
}

/// An attribute that names a type, where 0 stands for the default too.
Expected<DType> optionalType(Node &node, StringRef name, DType fallback) {
  return node.integer(name, 0) == 0 ? fallback : node.dtype(name);
}

Expected<Results> quantizeLinear(Node &node) {
  Tensor x = node.input(0);
  Quantization how = TRY(readQuantization(node));
  DType to =
      TRY(optionalType(node, "output_dtype", how.zeroPoint ? how.zeroPoint.dtype : DType::UInt8));
  if (to == DType::Bool || (how.zeroPoint && how.zeroPoint.dtype != to))
    return makeError("'output_dtype' must be a type of numbers, and that of the zero point");
  bool dividesInHalf = isFloat(x.dtype) && x.dtype == how.scale.dtype && bitsOf(x.dtype) == 16;
  DType precision = TRY(optionalType(node, "precision", dividesInHalf ? x.dtype : DType::Float));
  if (!isFloat(precision))
    return makeError("'precision' must be a floating-point type");
  MinifloatRounding rounding{node.flag("saturate", true)};
  return node.map(to, x.sizes(), [&](ElementBuilder &b) {
    return castElement(quantizeAt(b, x, how, precision, to), to, rounding);
  });
}

Expected<Results> dequantizeLinear(Node &node) {
  Quantization how = TRY(readQuantization(node));
  DType to = TRY(optionalType(node, "output_dtype", how.scale.dtype));
  if (!isFloat(to) || isLowBit(to))
    return makeError("cannot dequantise to {0}; 'output_dtype' chooses the type", nameOf(to));
  Tensor y = dequantize(node, node.input(0), how);
  return node.cast(y, to);
}

Expected<Results> dynamicQuantizeLinear(Node &node) {
  auto [elements, how] = quantizeDynamically(node, node.input(0));
  return Tensors{elements, how.scale, how.zeroPoint};
}

constexpr Operator operators[] = {
    {"DequantizeLinear", 10, "Nf|N", "axis block_size output_dtype", dequantizeLinear},
    {"DynamicQuantizeLinear", 11, "F", "", dynamicQuantizeLinear},
    {"QuantizeLinear", 10, "nn|n", "axis block_size output_dtype precision saturate",
     quantizeLinear},
    {"com.microsoft.DequantizeLinear", 1, "Nf|N", "axis", dequantizeLinear},
    {"com.microsoft.QuantizeLinear", 1, "nn|n", "axis", quantizeLinear},
};

} // namespace

ArrayRef<Operator> quantizedOperators() { return operators; }

} // namespace castnn::onnx

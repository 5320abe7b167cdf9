// The part of `TensorBuilder` that makes constants and reads them back.
#include "compiler/import/onnx/Limits.h"
#include "compiler/import/tensors/TensorBuilder.h"

using namespace mlir;

namespace castnn::onnx {

Tensor TensorBuilder::hostConstant(const HostTensor &host, DType dtype) {
  OpBuilder::InsertionGuard guard(ir());
  ir().setInsertionPointToEnd(state.constants);
  Value value = createConstant(ir(), loc, host);
  return host.elementType() == typeOf(dtype) ? Tensor{value, dtype} : fromStored(value, dtype);
}

Expected<Tensor> TensorBuilder::constant(const TensorData &data) {
  TRY(checkSupported(data.dtype));
  auto type = RankedTensorType::get(data.shape, storedType(loc.getContext(), data.dtype));
  const char *bytes = data.bytes.data.data();
  if (data.bytes.data.empty())
    return empty(data.dtype, data.shape);
  if (data.dtype == DType::Bool) {
    HostTensor flags = HostTensor::copyOf(type, bytes);
    for (char &flag : flags.mutableValues())
      flag = flag != 0 ? 1 : 0;
    return hostConstant(flags, data.dtype);
  }
  if (isAddrAligned(llvm::Align(bitsOf(data.dtype) / 8), bytes))
    return hostConstant({type, bytes, data.bytes.owner}, data.dtype);
  return hostConstant(HostTensor::copyOf(type, bytes), data.dtype);
}

Tensor TensorBuilder::integerConstant(DType dtype, ArrayRef<int64_t> shape,
                                      ArrayRef<int64_t> values) {
  auto type = RankedTensorType::get(shape, typeOf(dtype));
  return hostConstant(HostTensor::ofIntegers(type, values), dtype);
}

Tensor TensorBuilder::floatConstant(DType dtype, ArrayRef<int64_t> shape, ArrayRef<double> values) {
  auto type = RankedTensorType::get(shape, typeOf(dtype));
  return hostConstant(HostTensor::ofFloats(type, values), dtype);
}

Tensor TensorBuilder::empty(DType dtype, const Sizes &sizes) {
  return integerConstant(dtype, sizes.bounds(), {}).withSizes(sizes);
}

Tensor TensorBuilder::fill(DType dtype, const Sizes &sizes, double value) {
  return broadcast(floatConstant(dtype, {}, value), sizes);
}

Expected<HostTensor> TensorBuilder::evaluate(const Tensor &x) {
  if (x.elementCount() > maxFoldedElements)
    return makeError("{0} is too large to work out at compile time", x.str());
  return state.evaluator.evaluate(x.value);
}

Expected<Tensor> TensorBuilder::settle(Tensor x) {
  for (auto [axis, size] : llvm::enumerate(x.sizes()))
    if (Tensor extent{size.extent, DType::Int64}; extent && isConstant(extent))
      x = slice(x, static_cast<int64_t>(axis), 0, TRY(evaluate(extent)).integerAt(0));
  return x;
}

Tensor TensorBuilder::fromStored(Value stored, DType dtype) {
  Tensor x{stored, dtype};
  if (x.elementType() == typeOf(dtype))
    return x;
  return map(dtype, x, [&](Val element) { return convert(element, typeOf(dtype)); });
}

Value TensorBuilder::toStored(const Tensor &x) {
  Type stored = storedType(loc.getContext(), x.dtype);
  if (stored == x.elementType())
    return x.value;
  if (x.elementCount() == 0)
    return createConstant(ir(), loc, HostTensor::zeros(RankedTensorType::get(x.shape(), stored)));
  return graph().map(x.shape(), [&](ElementBuilder &b) { return convert(x.read(b), stored); });
}

} // namespace castnn::onnx

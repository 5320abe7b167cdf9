// The part of `TensorBuilder` that makes constants and reads them back.
#include "compiler/import/onnx/Limits.h"
#include "compiler/import/onnx/StringData.h"
#include "compiler/import/tensors/Caches.h"
#include "compiler/import/tensors/LowBitTypes.h"
#include "compiler/import/tensors/TensorBuilder.h"

using namespace mlir;

namespace castnn::onnx {

Expected<HostTensor> BuildState::evaluate(Value tensor) {
  if (graph::typeOf(tensor).getNumElements() > maxKnownElements)
    return makeError("an operand that must be known at compile time may have {0} elements",
                     maxKnownElements);
  for (SmallVector<Value> pending = {tensor}; !pending.empty();) {
    Operation *op = graph::rootOf(pending.pop_back_val()).getDefiningOp();
    if (isa<graph::ConstantOp>(op) || !foldedOps.insert(op).second)
      continue;
    for (Value result : op->getResults())
      foldedElements += std::min(graph::typeOf(result).getNumElements(), maxElements);
    llvm::append_range(pending, graph::tensorsUsedBy(op));
  }
  if (foldedElements > maxFoldedElements)
    return makeError("working out the model's shapes takes more than {0} elements, which is the "
                     "limit",
                     maxFoldedElements);
  return evaluator.evaluate(tensor);
}

Value TensorBuilder::hostConstant(const HostTensor &host) {
  OpBuilder::InsertionGuard guard(ir());
  ir().setInsertionPointToEnd(state.constants);
  return createConstant(ir(), loc, host);
}

static HostTensor hostTensorOf(const TensorData &data, RankedTensorType type) {
  const char *bytes = data.bytes.data.data();
  if (data.dtype == DType::Bool) {
    HostTensor flags = HostTensor::copyOf(type, bytes);
    for (char &flag : flags.mutableValues())
      flag = flag != 0 ? 1 : 0;
    return flags;
  }
  if (isAddrAligned(llvm::Align(ceilDiv(bitsOf(data.dtype), 8)), bytes)) {
    // The file stays mapped for its other weights when this one has been replaced.
    auto evict = [part = data.bytes](const void *) { part.evict(); };
    return {type, bytes, std::shared_ptr<const void>(bytes, evict)};
  }
  HostTensor aligned = HostTensor::copyOf(type, bytes);
  data.bytes.evict();
  return aligned;
}

Expected<Tensor> TensorBuilder::constant(const TensorData &data) {
  if (data.dtype == DType::String)
    return stringConstant(data.shape, llvm::to_vector_of<std::string>(stringsOf(data)));
  TRY(checkSupported(data.dtype));
  if (data.bytes.data.empty())
    return empty(data.dtype, data.shape);
  Value stored = hostConstant(hostTensorOf(data, storedTypeOf(data.dtype, data.shape)));
  OpBuilder::InsertionGuard guard(ir());
  ir().setInsertionPointToEnd(state.constants);
  return fromStored(stored, data.dtype, data.shape);
}

Tensor TensorBuilder::integerConstant(DType dtype, ArrayRef<int64_t> shape,
                                      ArrayRef<int64_t> values) {
  auto type = RankedTensorType::get(shape, typeOf(dtype));
  return {hostConstant(HostTensor::ofIntegers(type, values)), dtype};
}

Tensor TensorBuilder::floatConstant(DType dtype, ArrayRef<int64_t> shape, ArrayRef<double> values) {
  auto type = RankedTensorType::get(shape, typeOf(dtype));
  return {hostConstant(HostTensor::ofFloats(type, values)), dtype};
}

Tensor TensorBuilder::stringConstant(ArrayRef<int64_t> shape, ArrayRef<std::string> values) {
  SmallVector<int64_t> ids;
  for (const std::string &text : values)
    ids.push_back(state.strings.idOf(text));
  return integerConstant(DType::String, shape, ids);
}

Tensor TensorBuilder::empty(DType dtype, const Sizes &sizes) {
  return integerConstant(dtype, sizes.bounds(), {}).withSizes(sizes);
}

Tensor TensorBuilder::fill(DType dtype, const Sizes &sizes, double value) {
  return broadcast(floatConstant(dtype, {}, value), sizes);
}

Tensor TensorBuilder::settle(Tensor x) {
  for (auto [axis, size] : llvm::enumerate(x.sizes()))
    if (size.extent && sizeOf(size.expr()).bound < size.bound)
      x = slice(x, static_cast<int64_t>(axis), 0, sizeOf(size.expr()));
  if (state.symbolicSizes.empty() || x.elementCount() == 0 || isConstant(x))
    return x;
  Shape values;
  for (const std::optional<SizeExpr> &value : symbolicValues(x)) {
    // The interpreter cuts huge numbers short.
    if (!value || value->varies() || !llvm::isInt<48>(value->min()))
      return x;
    values.push_back(value->min());
  }
  return integerConstant(x.dtype, x.shape(), values);
}

RankedTensorType TensorBuilder::storedTypeOf(DType dtype, ArrayRef<int64_t> shape) {
  Type element = storedType(loc.getContext(), dtype);
  if (bitsOf(dtype) < 8)
    return RankedTensorType::get(ceilDiv(product(shape) * bitsOf(dtype), 8), element);
  return RankedTensorType::get(shape, element);
}

Tensor TensorBuilder::fromStored(Value stored, DType dtype, ArrayRef<int64_t> shape) {
  Tensor x{stored, dtype};
  if (!isLowBit(dtype) && x.elementType() == typeOf(dtype))
    return x;
  return map(dtype, shape, [&](ElementBuilder &b) {
    if (bitsOf(dtype) >= 8)
      return storedToComputed(x.read(b), dtype);
    return storedToComputed(readPacked(b, x, linearize(b.indices(), shape), bitsOf(dtype)), dtype);
  });
}

Value TensorBuilder::toStored(const Tensor &x) {
  RankedTensorType stored = storedTypeOf(x.dtype, x.shape());
  if (!isLowBit(x.dtype) && stored == x.value.getType())
    return x.value;
  if (Value narrow = widenedFrom(x))
    return narrow;
  if (x.elementCount() == 0)
    return createConstant(ir(), loc, HostTensor::zeros(stored));
  int64_t bits = bitsOf(x.dtype);
  Value codes = graph().map(x.shape(), [&](ElementBuilder &b) {
    Val code = computedToStored(x.read(b), x.dtype);
    // No junk may share the last byte.
    return bits < 8 && x.isBounded() ? select(x.sizes().cover(b, b.indices()), code, code.like(0))
                                     : code;
  });
  if (bits >= 8)
    return codes;
  codes = graph().reshape(codes, x.elementCount());
  return graph().map(stored.getShape(), [&](ElementBuilder &b) {
    Val zero = b.integer(0, stored.getElementType());
    if (8 % bits != 0) {
      // A byte of fp6 has the high bits of one code, and the low bits of the next.
      Index start = b.index(0) * 8;
      Val skipped = convert(b.value(start % bits), zero.type());
      Val low = b.read(codes, start / bits, zero).asUnsigned() >> skipped;
      Val kept = skipped.like(bits) - skipped;
      return low | (b.read(codes, start / bits + 1, zero) << kept);
    }
    Val byte = zero;
    for (int64_t place = 0; place < 8 / bits; ++place)
      byte = byte | (b.read(codes, b.index(0) * (8 / bits) + place, zero) << place * bits);
    return byte;
  });
}

} // namespace castnn::onnx

#include "compiler/import/onnx/GivenValues.h"

#include "compiler/import/onnx/StringData.h"
#include "compiler/import/onnx/TensorFile.h"
#include "compiler/support/Errors.h"
#include "compiler/support/ListText.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/Support/Endian.h"

using namespace llvm;

namespace castnn::onnx {

static Expected<uint64_t> narrowFloat(uint64_t bits, DType wanted) {
  APFloat value(bit_cast<double>(bits));
  const fltSemantics &semantics = wanted == DType::Float     ? APFloat::IEEEsingle()
                                  : wanted == DType::Float16 ? APFloat::IEEEhalf()
                                                             : APFloat::BFloat();
  bool losesDigits = false;
  if (value.convert(semantics, APFloat::rmNearestTiesToEven, &losesDigits) & APFloat::opOverflow)
    return makeError("{0:e} is no value of the type {1}", bit_cast<double>(bits), nameOf(wanted));
  return value.bitcastToAPInt().getZExtValue();
}

static Expected<uint64_t> narrowInteger(uint64_t bits, DType wanted) {
  const auto value = static_cast<int64_t>(bits);
  if (isSigned(wanted) ? isIntN(bitsOf(wanted), value)
                       : value >= 0 && isUIntN(bitsOf(wanted), bits))
    return bits;
  return makeError("{0} is no value of the type {1}", value, nameOf(wanted));
}

Expected<TensorData> fromNumPyDefault(const TensorData &tensor, DType wanted) {
  const bool isReal = tensor.dtype == DType::Double && isFloat(wanted) && bitsOf(wanted) >= 16;
  const bool isWhole = tensor.dtype == DType::Int64 && isInteger(wanted) && bitsOf(wanted) >= 8;
  if (tensor.dtype == wanted || !(isReal || isWhole))
    return tensor;
  std::string bytes;
  for (StringRef rest = tensor.bytes.data; !rest.empty(); rest = rest.drop_front(8)) {
    const uint64_t bits = support::endian::read64le(rest.data());
    appendBits(bytes, wanted, TRY((isReal ? narrowFloat : narrowInteger)(bits, wanted)));
  }
  return TensorData{wanted, tensor.shape, Bytes::own(std::move(bytes))};
}

/// The input's own shape if the numbers fill it, else that of a vector.
static Shape shapeOfList(const ValueInfo &input, int64_t count) {
  Shape declared;
  for (const Dimension &dim : input.shape.value_or(std::vector<Dimension>()))
    declared.push_back(dim.size);
  const bool isFilled =
      input.shape && !errorToBool(checkShape(declared)) && product(declared) == count;
  return isFilled ? declared : Shape{count};
}

Expected<TensorData> readConstant(const ValueInfo &input, StringRef text) {
  if (input.dtype == DType::String && !text.ends_with(".npy") && !text.ends_with(".pb"))
    return stringTensor({}, text);
  const SmallVector<StringRef> items = listItems(text);
  auto isNumber = [&](StringRef item) {
    std::string unused;
    return appendNumber(unused, input.dtype, item) || appendNumber(unused, DType::Double, item);
  };
  if (all_of(items, isNumber)) {
    std::string bytes;
    for (const StringRef item : items)
      if (!appendNumber(bytes, input.dtype, item) || (items.size() > 1 && bitsOf(input.dtype) < 8))
        return makeError("{0} is no value of the type {1}", text, nameOf(input.dtype));
    const bool isList = items.front() != text.trim();
    return TensorData{input.dtype, isList ? shapeOfList(input, std::ssize(items)) : Shape(),
                      Bytes::own(bytes)};
  }
  TensorData value = TRY(readTensorFile(text));
  value = TRY(errorAt(text, fromNumPyDefault(value, input.dtype)));
  if (value.dtype != input.dtype)
    return makeError("{0} holds {1}, but the input is {2}", text, nameOf(value.dtype),
                     nameOf(input.dtype));
  return value;
}

} // namespace castnn::onnx

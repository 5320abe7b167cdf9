// The elements of a tensor of any type, as numbers and as text.
#include "tools/castnn/execute/Elements.h"

#include "compiler/import/onnx/StringData.h"
#include "compiler/support/JsonFile.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <bit>

using castnn::onnx::DType;
using llvm::APFloat;

namespace castnn::cli {

static const llvm::fltSemantics &semanticsOf(DType dtype) {
  switch (dtype) {
  case DType::Float16: return APFloat::IEEEhalf();
  case DType::BFloat16: return APFloat::BFloat();
  case DType::Float8E4M3FN: return APFloat::Float8E4M3FN();
  case DType::Float8E4M3FNUZ: return APFloat::Float8E4M3FNUZ();
  case DType::Float8E5M2: return APFloat::Float8E5M2();
  case DType::Float8E5M2FNUZ: return APFloat::Float8E5M2FNUZ();
  case DType::Float6E2M3: return APFloat::Float6E2M3FN();
  case DType::Float6E3M2: return APFloat::Float6E3M2FN();
  case DType::Float4E2M1: return APFloat::Float4E2M1FN();
  case DType::Float8E8M0: return APFloat::Float8E8M0FNU();
  case DType::Float: return APFloat::IEEEsingle();
  default: return APFloat::IEEEdouble();
  }
}

std::string describeTensor(onnx::DType dtype, llvm::ArrayRef<int64_t> shape) {
  return onnx::nameOf(dtype).str() + onnx::toString(shape);
}

uint64_t elementBits(const onnx::TensorData &tensor, int64_t position) {
  int64_t width = std::min<int64_t>(onnx::bitsOf(tensor.dtype), 64);
  uint64_t bits = 0;
  int64_t skipped = position * width % 8;
  std::memcpy(&bits, tensor.bytes.data.data() + position * width / 8, ceilDiv(skipped + width, 8));
  return (bits >> skipped) & llvm::maskTrailingOnes<uint64_t>(width);
}

double elementValue(const onnx::TensorData &tensor, int64_t position) {
  uint64_t bits = elementBits(tensor, position);
  unsigned width = onnx::bitsOf(tensor.dtype);
  if (tensor.dtype == DType::Float)
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (onnx::isFloat(tensor.dtype))
    return APFloat(semanticsOf(tensor.dtype), llvm::APInt(width, bits)).convertToDouble();
  return onnx::isSigned(tensor.dtype) ? static_cast<double>(llvm::SignExtend64(bits, width))
                                      : static_cast<double>(bits);
}

uint64_t bitsOfValue(DType dtype, double value) {
  if (!onnx::isFloat(dtype))
    return static_cast<int64_t>(value);
  APFloat number(value);
  bool losesDigits = false;
  number.convert(semanticsOf(dtype), APFloat::rmNearestTiesToEven, &losesDigits);
  return number.bitcastToAPInt().getZExtValue();
}

std::string describeElement(const onnx::TensorData &tensor, int64_t position) {
  if (tensor.dtype == DType::String)
    return llvm::formatv("{0}", jsonText(onnx::stringsOf(tensor)[position]));
  if (onnx::isFloat(tensor.dtype))
    return llvm::formatv("{0}", llvm::format("%.7g", elementValue(tensor, position)));
  uint64_t bits = elementBits(tensor, position);
  return onnx::isSigned(tensor.dtype)
             ? std::to_string(llvm::SignExtend64(bits, onnx::bitsOf(tensor.dtype)))
             : std::to_string(bits);
}

onnx::TensorData widenForNumPy(const onnx::TensorData &tensor) {
  if (tensor.dtype < DType::BFloat16)
    return tensor;
  DType wide = onnx::isFloat(tensor.dtype) ? DType::Float : DType::Int8;
  std::string bytes;
  for (int64_t i = 0, count = product(tensor.shape); i < count; ++i) {
    auto value = static_cast<float>(elementValue(tensor, i));
    onnx::appendBits(bytes, wide,
                     wide == DType::Float ? std::bit_cast<uint32_t>(value)
                                          : static_cast<uint8_t>(static_cast<int8_t>(value)));
  }
  return {wide, tensor.shape, onnx::Bytes::own(std::move(bytes))};
}

} // namespace castnn::cli

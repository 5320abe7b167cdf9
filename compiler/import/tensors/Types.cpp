// Maps ONNX's element types to MLIR's, and converts between them.
#include "compiler/import/tensors/Types.h"

#include "compiler/import/tensors/LowBitTypes.h"

#include <cmath>

using namespace mlir;

namespace castnn::onnx {

Error checkSupported(DType dtype) {
  if (dtype == DType::Bool || isInteger(dtype) || isFloat(dtype))
    return Error::success();
  return makeError("the type {0} is not supported{1}", nameOf(dtype),
                   dtype == DType::String ? " here" : "");
}

Type storedType(MLIRContext *context, DType dtype) {
  switch (dtype) {
  case DType::Float16: return Float16Type::get(context);
  case DType::BFloat16: return BFloat16Type::get(context);
  case DType::Float: return Float32Type::get(context);
  case DType::Double: return Float64Type::get(context);
  case DType::Bool: return IntegerType::get(context, 1);
  default: return IntegerType::get(context, std::max<int64_t>(bitsOf(dtype), 8));
  }
}

Type computedType(MLIRContext *context, DType dtype) {
  return storedType(context, isFloat(dtype) && bitsOf(dtype) < 32 ? DType::Float : dtype);
}

/// C leaves the conversion of a float that does not fit undefined, so it is clamped first. A
/// low-bit integer is the low bits of a wider one, as in other runtimes.
static Val floatToInteger(Val element, DType to) {
  int bits = bitsOf(to) < 32 || to == DType::Int32 ? 32 : 64;
  bool toUnsigned = to == DType::UInt64;
  double limit = std::ldexp(1.0, toUnsigned ? bits : bits - 1);
  double below = element.type().isF64() ? std::nextafter(limit, 0.0)
                                        : std::nextafter(static_cast<float>(limit), 0.0F);
  Val clamped = min(max(element, toUnsigned ? 0.0 : -limit), below);
  Val number = select(element != element, element.like(0), clamped);
  return convert(number, element.builder().ir().getIntegerType(bits), toUnsigned);
}

Val storedToComputed(Val element, DType dtype) {
  if (isLowBit(dtype))
    return decodeLowBit(element, dtype);
  return convert(element, computedType(element.type().getContext(), dtype), isUnsigned(dtype));
}

Val computedToStored(Val element, DType dtype) {
  if (isLowBit(dtype))
    return encodeLowBit(element, dtype, {.saturates = false, .direction = "down"});
  return convert(element, storedType(element.type().getContext(), dtype), isUnsigned(dtype));
}

Val saturate(Val element, DType to) {
  double limit = std::ldexp(1.0, static_cast<int>(bitsOf(to)) - (isSigned(to) ? 1 : 0));
  return castElement(min(max(element, isSigned(to) ? -limit : 0), limit - 1), to);
}

Val castElement(Val element, DType to, MinifloatRounding rounding) {
  if (element.isFloat() && isInteger(to))
    element = floatToInteger(element, to);
  else if (!element.isFloat() && isFloat(to))
    element = convert(element, computedType(element.type().getContext(), to));
  return storedToComputed(
      isLowBit(to) ? encodeLowBit(element, to, rounding) : computedToStored(element, to), to);
}

} // namespace castnn::onnx

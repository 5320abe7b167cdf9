// Encodes and decodes the low-bit types with integer arithmetic, which every target has.
#include "compiler/import/tensors/LowBitTypes.h"

#include <cmath>

namespace castnn::onnx {
namespace {

constexpr int singleMantissa = 23;
constexpr int singleBias = 127;

/// A float with a sign and subnormal numbers. The codes here leave the sign out.
struct Format {
  int mantissa;
  int bias;
  int greatest;
  /// What a number past the greatest becomes without saturation, and what NaN becomes.
  int overflow;
  int nan;
};

/// A format whose `nan` is its sign bit has no negative zero, and fp6 and fp4 have no NaN.
Format formatOf(DType dtype) {
  switch (dtype) {
  case DType::Float8E4M3FN: return {3, 7, 0x7e, 0x7f, 0x7f};
  case DType::Float8E4M3FNUZ: return {3, 8, 0x7f, 0x80, 0x80};
  case DType::Float8E5M2: return {2, 15, 0x7b, 0x7c, 0x7e};
  case DType::Float8E5M2FNUZ: return {2, 16, 0x7f, 0x80, 0x80};
  case DType::Float6E2M3: return {3, 1, 0x1f, 0x1f, 0x0};
  case DType::Float6E3M2: return {2, 3, 0x1f, 0x1f, 0x0};
  default: return {1, 1, 0x7, 0x7, 0x0};
  }
}

Val toInt32(Val x) { return convert(x, x.builder().ir().getI32Type()); }
Val bitsOfSingle(Val x) { return bitcast(x, x.builder().ir().getI32Type()); }
Val singleOfBits(Val bits) { return bitcast(bits, bits.builder().f32()); }

Val decodeFloat(Val code, DType dtype) {
  Format format = formatOf(dtype);
  int sign = 1 << (bitsOf(dtype) - 1);
  Val magnitude = code & (sign - 1);
  Val normal = singleOfBits((magnitude + ((singleBias - format.bias) << format.mantissa))
                            << (singleMantissa - format.mantissa));
  Val subnormal =
      convert(magnitude, normal.type()) * std::ldexp(1.0, 1 - format.bias - format.mantissa);
  Val x = select(magnitude < (1 << format.mantissa), subnormal, normal);
  x = select(format.nan == sign ? code == sign : magnitude > format.greatest, x.like(NAN), x);
  if (dtype == DType::Float8E5M2)
    x = select(magnitude == format.overflow, x.like(HUGE_VAL), x);
  return select(code >= sign, -x, x);
}

Val encodeFloat(Val x, DType dtype, bool saturates) {
  Format format = formatOf(dtype);
  int sign = 1 << (bitsOf(dtype) - 1);
  int dropped = singleMantissa - format.mantissa;
  Val magnitude = abs(x);
  Val bits = bitsOfSingle(magnitude);
  // Just under half a unit, and the last bit that is kept, round to the nearest even.
  Val rounded = (bits + ((1 << (dropped - 1)) - 1) + ((bits >> dropped) & 1)) >> dropped;
  Val normal = rounded - ((singleBias - format.bias) << format.mantissa);
  Val isSubnormal = magnitude < std::ldexp(1.0, 1 - format.bias);
  Val units = select(isSubnormal, magnitude, magnitude.like(0)) *
              std::ldexp(1.0, format.bias - 1 + format.mantissa);
  Val code = select(isSubnormal, toInt32(roundEven(units)), normal);
  code = select(code > format.greatest, code.like(saturates ? format.greatest : format.overflow),
                code);
  code = select(x != x, code.like(format.nan), code);
  Val isNegative = bitsOfSingle(x) < 0;
  if (format.nan == sign)
    isNegative = isNegative & (code != 0);
  return select(isNegative, code | sign, code);
}

// float8e8m0 is the exponent of a single alone. Code 0 is 2 to the -127, which is subnormal there.
constexpr int halfOfMantissa = 1 << (singleMantissa - 1);
constexpr int nanExponent = 0xff;

Val decodeExponent(Val code) {
  Val x = singleOfBits(max(code << singleMantissa, halfOfMantissa));
  return select(code == nanExponent, x.like(NAN), x);
}

Val encodeExponent(Val x, MinifloatRounding rounding) {
  Val bits = bitsOfSingle(abs(x));
  int carry = rounding.direction == "up" ? 2 * halfOfMantissa - 1 : halfOfMantissa;
  Val code = (bits + (rounding.direction == "down" ? 0 : carry)) >> singleMantissa;
  code = select(bits <= halfOfMantissa, code.like(0), code);
  if (rounding.saturates)
    code = min(code, nanExponent - 1);
  else
    code = select(bits < halfOfMantissa, code.like(nanExponent), code);
  return select(x != x, code.like(nanExponent), code);
}

Val readAcrossBytes(ElementBuilder &b, const Tensor &bytes, ArrayRef<Index> at, int64_t bits) {
  Index start = at.back() * bits;
  Val zero = b.integer(0, bytes.elementType());
  auto byteAt = [&](const Index &position) {
    return toInt32(bytes.read(b, joined(at.drop_back(), position), zero).asUnsigned());
  };
  Val low = byteAt(start / 8);
  Val both = low | (byteAt(start / 8 + 1) << 8);
  Val code = (both >> toInt32(b.value(start % 8))) & ((1 << bits) - 1);
  return convert(code, zero.type(), /*toUnsigned=*/true);
}

} // namespace

Val decodeLowBit(Val code, DType dtype) {
  Val wide = toInt32(code.asUnsigned());
  if (isFloat(dtype))
    return dtype == DType::Float8E8M0 ? decodeExponent(wide) : decodeFloat(wide, dtype);
  int sign = isSigned(dtype) ? 1 << (bitsOf(dtype) - 1) : 0;
  return convert((wide ^ sign) - sign, code.type(), isUnsigned(dtype));
}

Val encodeLowBit(Val element, DType dtype, MinifloatRounding rounding) {
  Builder &b = element.builder();
  Val wide;
  if (!isFloat(dtype))
    wide = toInt32(element) & ((1 << bitsOf(dtype)) - 1);
  else if (dtype == DType::Float8E8M0)
    wide = encodeExponent(convert(element, b.f32()), rounding);
  else
    wide = encodeFloat(convert(element, b.f32()), dtype, rounding.saturates);
  return convert(wide, b.ir().getI8Type(), /*toUnsigned=*/true);
}

Val readPacked(ElementBuilder &b, const Tensor &bytes, ArrayRef<Index> at, int64_t bits) {
  if (8 % bits != 0)
    return readAcrossBytes(b, bytes, at, bits);
  int64_t perByte = 8 / bits;
  Val byte = bytes.read(b, joined(at.drop_back(), at.back() / perByte)).asUnsigned();
  Val shift = convert(b.value(at.back() % perByte * bits), byte.type());
  return (byte >> shift) & ((1 << bits) - 1);
}

} // namespace castnn::onnx

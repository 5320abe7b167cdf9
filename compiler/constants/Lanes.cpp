// Converts between lanes and each element type's bytes.
#include "compiler/constants/Lanes.h"

#include "mlir/IR/BuiltinTypes.h"

#include <bit>
#include <cmath>

using namespace mlir;

namespace castnn {
namespace {

struct BoolCodec {
  using Stored = uint8_t;
  static Lane decode(Stored value) { return {.integer = value ? -1 : 0}; }
  static Stored encode(Lane lane) { return lane.integer & 1; }
};

template <typename T>
struct IntegerCodec {
  using Stored = T;
  static Lane decode(Stored value) { return {.integer = value}; }
  static Stored encode(Lane lane) { return static_cast<T>(lane.integer); }
};

template <typename T>
struct FloatCodec {
  using Stored = T;
  static Lane decode(Stored value) { return {.floating = value}; }
  static Stored encode(Lane lane) { return static_cast<T>(lane.floating); }
};

/// A 16-bit IEEE format. APFloat would do, but takes ten times as long over a large weight.
template <int FractionBits>
struct ShortFloatCodec {
  using Stored = uint16_t;
  static constexpr int bias = (1 << (14 - FractionBits)) - 1;
  static constexpr int infinity = (2 * bias + 1) << FractionBits;
  static constexpr int droppedBits = 52 - FractionBits;
  static constexpr uint64_t rebias = uint64_t{1023 - bias} << 52;
  static constexpr double leastNormal = std::bit_cast<double>(rebias + (uint64_t{1} << 52));
  static constexpr double leastDenormal = leastNormal / (1 << FractionBits);

  static Lane decode(Stored bits) {
    uint64_t magnitude = bits & 0x7fff;
    uint64_t wide = magnitude << droppedBits;
    double value;
    if (magnitude >= infinity)
      value = std::bit_cast<double>(wide | uint64_t{0x7ff} << 52);
    else if (magnitude >> FractionBits)
      value = std::bit_cast<double>(wide + rebias);
    else
      value = static_cast<double>(magnitude) * leastDenormal;
    return {.floating = std::copysign(value, static_cast<int16_t>(bits))};
  }

  static Stored encode(Lane lane) {
    int sign = std::signbit(lane.floating) ? 0x8000 : 0;
    double magnitude = std::fabs(lane.floating);
    if (std::isnan(magnitude))
      return sign | infinity | 1 << (FractionBits - 1);
    if (magnitude < leastNormal)
      return sign | static_cast<int>(std::rint(magnitude / leastDenormal));
    // Just under half a unit, and the last bit that is kept, round to the nearest even. A carry
    // adds itself to the exponent.
    uint64_t wide = std::bit_cast<uint64_t>(magnitude) - rebias;
    wide += (uint64_t{1} << (droppedBits - 1)) - 1 + (wide >> droppedBits & 1);
    return sign | std::min<uint64_t>(wide >> droppedBits, infinity);
  }
};

} // namespace

bool LaneFormat::supports(Type type) {
  return type.isIndex() || type.isF16() || type.isBF16() || type.isF32() || type.isF64() ||
         (type.isInteger() &&
          llvm::is_contained({1U, 8U, 16U, 32U, 64U}, type.getIntOrFloatBitWidth()));
}

LaneFormat::LaneFormat(Type type) {
  assert(supports(type) && "the interpreter has no format for this type");
  bool floating = isa<FloatType>(type);
  switch (type.isIndex() ? 64 : type.getIntOrFloatBitWidth()) {
  case 1: kind = Kind::Bool; break;
  case 8: kind = Kind::Int8; break;
  case 16: kind = !floating ? Kind::Int16 : type.isF16() ? Kind::Half : Kind::BFloat; break;
  case 32: kind = floating ? Kind::Float : Kind::Int32; break;
  default: kind = floating ? Kind::Double : Kind::Int64; break;
  }
}

template <typename Visitor>
void LaneFormat::withCodec(Visitor visit) const {
  switch (kind) {
  case Kind::Bool: return visit(BoolCodec());
  case Kind::Int8: return visit(IntegerCodec<int8_t>());
  case Kind::Int16: return visit(IntegerCodec<int16_t>());
  case Kind::Int32: return visit(IntegerCodec<int32_t>());
  case Kind::Int64: return visit(IntegerCodec<int64_t>());
  case Kind::Half: return visit(ShortFloatCodec<10>());
  case Kind::BFloat: return visit(ShortFloatCodec<7>());
  case Kind::Float: return visit(FloatCodec<float>());
  case Kind::Double: return visit(FloatCodec<double>());
  }
}

void LaneFormat::roundToType(Lane *lanes, int64_t count) const {
  if (kind == Kind::Int64 || kind == Kind::Double)
    return;
  withCodec([=]<typename Codec>(Codec) {
    for (int64_t lane = 0; lane < count; ++lane)
      lanes[lane] = Codec::decode(Codec::encode(lanes[lane]));
  });
}

Lane LaneFormat::load(const char *elements, int64_t position) const {
  Lane lane;
  load(&lane, elements, position, 1);
  return lane;
}

void LaneFormat::load(Lane *lanes, const char *elements, int64_t position, int64_t count) const {
  withCodec([=]<typename Codec>(Codec) {
    const auto *stored = reinterpret_cast<const Codec::Stored *>(elements) + position;
    for (int64_t lane = 0; lane < count; ++lane)
      lanes[lane] = Codec::decode(stored[lane]);
  });
}

void LaneFormat::gather(Lane *lanes, const char *elements, int64_t size, const Lane *offsets,
                        int64_t count) const {
  withCodec([=]<typename Codec>(Codec) {
    const auto *stored = reinterpret_cast<const Codec::Stored *>(elements);
    for (int64_t lane = 0; lane < count; ++lane) {
      auto offset = static_cast<uint64_t>(offsets[lane].integer);
      lanes[lane] = offset < static_cast<uint64_t>(size) ? Codec::decode(stored[offset]) : Lane{};
    }
  });
}

void LaneFormat::store(char *elements, int64_t position, const Lane *lanes, int64_t count) const {
  withCodec([=]<typename Codec>(Codec) {
    auto *stored = reinterpret_cast<Codec::Stored *>(elements) + position;
    for (int64_t lane = 0; lane < count; ++lane)
      stored[lane] = Codec::encode(lanes[lane]);
  });
}

int64_t toInteger(double value) {
  if (std::fabs(value) < 0x1p63)
    return static_cast<int64_t>(value);
  return value > 0 ? INT64_MAX : INT64_MIN;
}

} // namespace castnn

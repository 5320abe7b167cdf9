#include "compiler/import/operators/RandomBits.h"

#include <cmath>
#include <numbers>

namespace castnn::onnx {

Val RandomBits::at(ElementBuilder &b, const Sizes &sizes, const Index &stream) const {
  constexpr int rotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  constexpr int32_t parity = 0x1BD11BDA;
  constexpr int rounds = 20;
  auto word = [&](const Index &index) {
    return convert(b.value(index), b.ir().getI32Type()).asUnsigned();
  };
  Index position;
  for (auto [size, index] : llvm::zip_first(sizes, b.indices()))
    position = b.multiply(position, size.index(b)) + index;

  Vals keys = {word(b.size(key[0])) ^ static_cast<int32_t>(salt), word(b.size(key[1]))};
  keys.push_back(keys[0] ^ keys[1] ^ parity);
  Val left = word(position) + keys[0];
  Val right = word(stream) + keys[1];
  for (int round = 0; round < rounds; ++round) {
    left = left + right;
    Val high = right << rotations[round % 8];
    right = (high | (right >> (32 - rotations[round % 8]))) ^ left;
    if (int injection = (round + 1) / 4; round % 4 == 3) {
      left = left + keys[injection % 3];
      right = right + (keys[(injection + 1) % 3] + injection);
    }
  }
  return left;
}

static Val toFloat(Val natural) {
  return convert(natural.asUnsigned(false), natural.builder().f32());
}

Val uniformOf(Val bits) { return toFloat(bits >> 8) * 0x1p-24; }

// The top bit chooses the tail. The others, as a float, give a segment by their exponent and first
// bits, and a place in it by the rest.
constexpr int placeBits = 20;
constexpr int64_t segmentsPerOctave = 1 << (23 - placeBits);
constexpr int64_t segments = (31 * segmentsPerOctave) + 1;

Quantiles::Quantiles(TensorBuilder &builder, function_ref<double(double, bool)> quantile) {
  std::vector<double> table;
  for (bool isAbove : {false, true}) {
    for (int64_t segment = 0; segment < segments; ++segment) {
      std::array<double, 4> y{};
      for (auto [third, value] : llvm::enumerate(y)) {
        double steps =
            static_cast<double>(segment % segmentsPerOctave) + static_cast<double>(third) / 3;
        value = quantile(std::ldexp(1 + steps / segmentsPerOctave,
                                    static_cast<int>(segment / segmentsPerOctave) - 32),
                         isAbove);
      }
      // The cubic through those four, from Newton's forward differences.
      double first = y[1] - y[0];
      double second = y[2] - 2 * y[1] + y[0];
      double third = y[3] - 3 * y[2] + 3 * y[1] - y[0];
      table.insert(table.end(),
                   {y[0], 3 * first - 1.5 * second + third, 4.5 * (second - third), 4.5 * third});
    }
  }
  coefficients = builder.floatConstant(DType::Float, {2, segments, 4}, table);
}

Quantiles Quantiles::normal(TensorBuilder &builder) {
  return {builder, [](double share, bool isAbove) {
            double distance = 0;
            for (int halving = 0; halving < 48; ++halving) {
              bool isTooNear = std::erfc(distance / std::numbers::sqrt2) / 2 > share;
              distance += std::ldexp(isTooNear ? 4 : -4, -halving);
            }
            return isAbove ? distance : -distance;
          }};
}

Quantiles Quantiles::gumbel(TensorBuilder &builder) {
  return {builder, [](double share, bool isAbove) {
            return -std::log(isAbove ? -std::log1p(-share) : -std::log(share));
          }};
}

Val Quantiles::sample(ElementBuilder &b, Val bits) const {
  constexpr int32_t bitsOfOne = 127 << 23;
  Index tail = toIndex(b, (bits >> 31).asUnsigned(false), 2);
  Val code = bitcast(toFloat((bits & INT32_MAX) | 1), bits.type()) - bitsOfOne;
  Index segment = toIndex(b, code >> placeBits, segments);
  Val place = toFloat(code & ((1 << placeBits) - 1)) * std::ldexp(1, -placeBits);
  Val value = coefficients.read(b, {tail, segment, 3});
  for (int64_t power = 2; power >= 0; --power) {
    value = value * place;
    value = value + coefficients.read(b, {tail, segment, power});
  }
  return value;
}

} // namespace castnn::onnx

#include "targets/cpu/generate/int8/WeightPairs.h"

#include "compiler/rewrite/Graph.h"
#include "targets/cpu/generate/int8/PackedInt8.h"

#include <cmath>

using namespace mlir;

namespace castnn::cpu {
namespace {

/// Times any two inputs, weights whose sum is no larger stay within 16 bits.
constexpr int largestWeight = 128;

/// The largest magnitudes among the pairs of weights that could saturate.
struct PairLimits {
  int first = 0;
  int second = 0;
  int sum = 0;
};

ConstantMatrices matricesOf(Operation *op) {
  Value weights = op->getOperand(1);
  if (isa<graph::ConvOp>(op))
    return columnsOfFilter(weights);
  DistinctMatrices distinct(weights);
  return {weights, distinct.layout(1), distinct};
}

std::vector<PairLimits> limitsOf(Operation *op, int64_t pairs) {
  if (!isConstantTensor(op->getOperand(1)))
    return std::vector<PairLimits>(pairs, {largestWeight, largestWeight, 2 * largestWeight});
  std::vector<PairLimits> all(pairs);
  auto [elements, offsets] = matricesOf(op);
  for (int64_t matrix : offsets.batches) {
    const int8_t *values = elements.values<int8_t>().data() + matrix;
    for (size_t row = 0; row < offsets.rows.size(); row += 2) {
      PairLimits &limits = all[row / 2 % pairs];
      const int8_t *firsts = values + offsets.rows[row];
      const int8_t *seconds = values + offsets.rows[row + 1];
      for (int64_t column : offsets.columns)
        if (int sum = std::abs(firsts[column] + seconds[column]); sum > largestWeight)
          limits = {std::max(limits.first, std::abs(firsts[column])),
                    std::max(limits.second, std::abs(seconds[column])), std::max(limits.sum, sum)};
    }
  }
  return all;
}

} // namespace

HostTensor boundingPairsOf(Operation *op) {
  int64_t channels = graph::shapeOf(op->getOperand(isa<graph::ConvOp>(op) ? 1 : 0)).back();
  HostTensor bounds = HostTensor::zeros(
      RankedTensorType::get({2, channels}, IntegerType::get(op->getContext(), 8)));
  int8_t *to = bounds.mutableValues<int8_t>().data();
  // Inputs are not negative, so their products are largest at one of two corners of the limits.
  for (auto [first, second, sum] : limitsOf(op, channels / 2)) {
    to[0] = static_cast<int8_t>(-first);
    to[1] = static_cast<int8_t>(first - sum);
    to[channels] = static_cast<int8_t>(second - sum);
    to[channels + 1] = static_cast<int8_t>(-second);
    to += 2;
  }
  return bounds;
}

double shareOfLargePairs(const HostTensor &boundingPairs, double mean) {
  constexpr double deviation = 35;
  ArrayRef<int8_t> values = boundingPairs.values<int8_t>();
  size_t channels = values.size() / 2;
  auto chanceAt = [&](size_t at) {
    double sum = -(values[at] + values[at + 1]);
    double spread = deviation * std::hypot(values[at], values[at + 1]);
    return sum == 0 ? 0 : std::erfc((INT16_MAX - mean * sum) / spread / std::sqrt(2.0)) / 2;
  };
  double total = 0;
  for (size_t at = 0; at < channels; at += 2)
    total += std::max(chanceAt(at), chanceAt(channels + at));
  return 2 * total / real(static_cast<int64_t>(channels));
}

} // namespace castnn::cpu

// Take the weights of 16 output channels as rows of 16. In a wide block, channels `c` and `c + 8`
// are a column on the left and one on the right. In narrow blocks, they are the top and the bottom
// of those two columns.
#include "compiler/import/onnx/BlockVotes.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/Endian.h"

#include <array>
#include <cmath>

using namespace llvm;

namespace castnn::onnx {
namespace {

using Columns = std::array<double, narrowBlock>;

Columns magnitudes(const char *weights, int64_t rows) {
  Columns sums{};
  for (int64_t row = 0; row < rows; ++row)
    for (auto [column, sum] : enumerate(sums))
      sum += std::abs(bit_cast<float>(
          support::endian::read32le(weights + (row * wideBlock + column) * sizeof(float))));
  return sums;
}

/// Less what all columns have in common, which comes from the input channels.
Columns contrasts(const Columns &first, const Columns &second) {
  Columns result{};
  for (auto [contrast, a, b] : zip_equal(result, first, second))
    contrast = a + b > 0 ? (a - b) / (a + b) : 0;
  double mean = sum_of(result) / narrowBlock;
  for (double &contrast : result)
    contrast -= mean;
  return result;
}

int64_t agreement(const Columns &first, const Columns &second) {
  int64_t lead = 0;
  for (auto [a, b] : zip_equal(first, second))
    lead += a * b > 0 ? 1 : a * b < 0 ? -1 : 0;
  return lead;
}

} // namespace

void BlockVotes::addChannels(const char *weights, int64_t rows) {
  auto quarter = [&](int64_t row, int64_t column) {
    return magnitudes(weights + (row * wideBlock + column) * sizeof(float), rows / 2);
  };
  Columns topLeft = quarter(0, 0);
  Columns topRight = quarter(0, narrowBlock);
  Columns bottomLeft = quarter(rows - rows / 2, 0);
  Columns bottomRight = quarter(rows - rows / 2, narrowBlock);
  wideLead += agreement(contrasts(topLeft, topRight), contrasts(bottomLeft, bottomRight));
  narrowLead += agreement(contrasts(topLeft, bottomLeft), contrasts(topRight, bottomRight));
  pairs += narrowBlock;
}

void BlockVotes::add(const TensorData &filter) {
  int64_t rows = product(ArrayRef(filter.shape).drop_front());
  for (int64_t first = 0; rows > 1 && first + wideBlock <= filter.shape[0]; first += wideBlock)
    addChannels(filter.bytes.data.data() + first * rows * sizeof(float), rows);
}

std::optional<int64_t> BlockVotes::winner() const {
  constexpr double deviations = 4;
  auto isClear = [&](int64_t lead) {
    return static_cast<double>(lead) > deviations * std::sqrt(static_cast<double>(pairs));
  };
  if (isClear(narrowLead) == isClear(wideLead))
    return std::nullopt;
  return isClear(wideLead) ? wideBlock : narrowBlock;
}

} // namespace castnn::onnx

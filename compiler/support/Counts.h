// Arithmetic on counts that schedules and cost models share.
#pragma once

#include <bit>
#include <cstdint>

namespace castnn {

constexpr int64_t floatBytes = 4;
constexpr int64_t cacheLineBytes = 64;
constexpr int64_t cacheLineFloats = cacheLineBytes / floatBytes;

/// Estimates are worked out in doubles, in which no product of sizes overflows.
constexpr double real(int64_t count) { return static_cast<double>(count); }

/// The nearest power of two on either side of `count`, which is positive.
constexpr int64_t powerOfTwoAtMost(int64_t count) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(count)));
}
constexpr int64_t powerOfTwoAtLeast(int64_t count) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
}

} // namespace castnn

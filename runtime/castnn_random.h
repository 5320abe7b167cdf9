// The keys from which kernels compute random numbers.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_config.h"

#include <stdint.h>

namespace CASTNN_NAMESPACE {

/// One step of SplitMix64 (Steele, Lea and Flood, 2014).
constexpr uint64_t splitMix(uint64_t state) {
  state += 0x9E3779B97F4A7C15U;
  state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9U;
  state = (state ^ (state >> 27)) * 0x94D049BB133111EBU;
  return state ^ (state >> 31);
}

/// Two words of 31 bits.
struct RandomKey {
  int32_t low, high;
};

/// `run` counts from 1, and `draw` from 0 within it.
constexpr RandomKey randomKey(uint64_t seed, uint64_t run, uint64_t draw) {
  const uint64_t bits = splitMix(splitMix(splitMix(seed) + run) + draw);
  return {static_cast<int32_t>(bits & INT32_MAX), static_cast<int32_t>(bits >> 33)};
}

} // namespace CASTNN_NAMESPACE

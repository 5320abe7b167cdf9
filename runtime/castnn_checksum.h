// The checksum by which a library knows its weights. It guards against damage, not forgery.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_config.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

namespace CASTNN_NAMESPACE {

/// Two running sums, like Fletcher's, in eight lanes of 64 bits. They need only the baseline's
/// vector instructions, and keep up with memory.
class Checksum {
public:
  static constexpr size_t stripeBytes = 64;

  /// `bytes` is a multiple of `stripeBytes`.
  Checksum &add(const void *data, size_t bytes) {
    for (size_t lane = 0; lane < laneCount; lane += 4 * width) {
      // In variables of their own, the sums stay in registers even at -O1.
      Sums a = load(lane), b = load(lane + width), c = load(lane + (2 * width)),
           d = load(lane + (3 * width));
      for (size_t at = lane * sizeof(uint64_t); at < bytes; at += stripeBytes) {
        const unsigned char *stripe = static_cast<const unsigned char *>(data) + at;
        a.add(stripe);
        b.add(stripe + sizeof(Lanes));
        c.add(stripe + (2 * sizeof(Lanes)));
        d.add(stripe + (3 * sizeof(Lanes)));
      }
      store(lane, a);
      store(lane + width, b);
      store(lane + (2 * width), c);
      store(lane + (3 * width), d);
    }
    return *this;
  }

  uint64_t value() const {
    uint64_t result = 0;
    for (size_t lane = 0; lane < laneCount; ++lane)
      result = scramble(scramble(result ^ first[lane]) ^ second[lane]);
    return result;
  }

private:
#ifdef __GNUC__
  using Lanes = uint64_t __attribute__((vector_size(16)));
#else
  using Lanes = uint64_t;
#endif
  static constexpr size_t laneCount = stripeBytes / sizeof(uint64_t);
  static constexpr size_t width = sizeof(Lanes) / sizeof(uint64_t);
  static constexpr uint64_t goldenRatio = 0x9E3779B97F4A7C15;

  struct Sums {
    Lanes first, second;

    void add(const unsigned char *address) {
      Lanes values;
      memcpy(&values, address, sizeof values);
      first += values;
      // Without this, changes to two sign bits would carry out of the sums and cancel.
      first ^= first >> 13;
      // The factor of 129 keeps opposite changes in neighbouring values from cancelling.
      second += (second << 7) + first;
    }
  };

  Sums load(size_t lane) const {
    Sums sums;
    memcpy(&sums.first, first + lane, sizeof(Lanes));
    memcpy(&sums.second, second + lane, sizeof(Lanes));
    return sums;
  }

  void store(size_t lane, const Sums &sums) {
    memcpy(first + lane, &sums.first, sizeof(Lanes));
    memcpy(second + lane, &sums.second, sizeof(Lanes));
  }

  static uint64_t scramble(uint64_t bits) {
    bits = (bits ^ (bits >> 32)) * goldenRatio;
    return bits ^ (bits >> 29);
  }

  // From a start that is not 0, zeros count too.
  uint64_t first[laneCount] = {goldenRatio, goldenRatio, goldenRatio, goldenRatio,
                               goldenRatio, goldenRatio, goldenRatio, goldenRatio};
  uint64_t second[laneCount] = {};
};

} // namespace CASTNN_NAMESPACE

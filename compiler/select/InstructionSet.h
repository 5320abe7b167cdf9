// What schedules and the cost model know about a family of CPUs.
#pragma once

#include <cstdint>

namespace castnn {

/// What a dot product of integers takes in each 32-bit lane of its left operand. The right one has
/// signed elements of the same size. `WidenedBytes` are words whose products must fit 16 bits.
enum class IntegerDot : uint8_t { WidenedBytes, Words, UnsignedBytes, SignedBytes };

constexpr int64_t groupOf(IntegerDot dot) {
  return dot == IntegerDot::WidenedBytes || dot == IntegerDot::Words ? 2 : 4;
}

/// The figures are those of a typical core, and never of the compiling machine, so that a bundle
/// does not depend on where it was compiled.
struct InstructionSet {
  /// Floats in a vector.
  int64_t lanes = 4;
  /// Vector registers that a kernel may count on.
  int64_t registers = 16;
  /// Vectors across the best register tile of a matrix product.
  int64_t tileVectors = 2;
  /// Whether an FMA can take one factor from a lane of a vector.
  bool hasLaneFma = false;
  bool hasBfloat16Dot = false;
  IntegerDot integerDot = IntegerDot::WidenedBytes;

  double fmasPerCycle = 2;
  double fmaLatency = 4;
  double loadsPerCycle = 2;

  /// The largest cache that a core has to itself, and its share of the next.
  int64_t privateCacheBytes = 512 << 10;
  int64_t sharedCacheBytes = 8 << 20;
  double sharedCacheBytesPerCycle = 12;
  double memoryBytesPerCycle = 5;
  /// Whether weights that are read once, in order, come sooner with prefetch instructions.
  bool prefetchesStreams = true;
};

/// A fast kernel gives way to a slower one rather than take more than this for zeros, or in each
/// thread for its copy of an input.
constexpr int64_t mostExtraBytes = int64_t{64} << 20;

constexpr int64_t floatBytes = 4;
constexpr int64_t cacheLineBytes = 64;
constexpr int64_t cacheLineFloats = cacheLineBytes / floatBytes;

} // namespace castnn

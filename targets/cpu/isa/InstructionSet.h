// What schedules, the cost model and the microkernels know about a family of CPUs.
#pragma once

#include "compiler/support/Counts.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

namespace castnn {

enum class Element : uint8_t { F32, BF16, F16, I16, U8, I8 };

/// An instruction that multiplies a block of `rows` x `depth` by one of `depth` x a vector's lanes,
/// and adds the result to 32-bit accumulators.
struct GemmInstruction {
  llvm::StringLiteral name = "";
  /// Of the left operand. Beside `U8` the right one is `I8`, and else of the same type.
  Element lhs = Element::F32;
  int64_t rows = 1;
  int64_t depth = 1;
  /// Whether it can take the left block from one lane of a vector, in place of a broadcast.
  bool byLane = false;
  /// Whether products, or the sums of their pairs, wrap or saturate at 16 bits.
  bool has16BitProducts = false;
  /// The reciprocal throughput, of whatever instructions one multiply-add takes.
  double cycles = 0.5;
  /// The vector registers that their results take on the way to an accumulator.
  int64_t temporaries = 0;
  /// What a CPU needs for it beyond the target's features. With a fallback, kernels are compiled
  /// with and without it; otherwise `create` checks for it.
  llvm::StringLiteral feature = "";
  bool hasFallback = false;
  /// Of an extension: the instruction whose place it takes.
  llvm::StringLiteral replaces = "";

  bool takesIntegers() const { return lhs >= Element::I16; }
  /// A product of two int8 values fits 16 bits, but a sum of two such products may not, which makes
  /// `vpmaddubsw` saturate.
  bool saturates() const { return has16BitProducts && lhs == Element::U8; }
};

/// The figures are those of a typical core, and never of the compiling machine, so that a bundle
/// does not depend on where it was compiled.
struct InstructionSet {
  /// Floats in a vector.
  int64_t lanes = 4;
  /// Vector registers that a kernel may count on.
  int64_t registers = 16;
  /// Vectors across the best tile of a microkernel.
  int64_t tileVectors = 2;
  /// Among them are one for fp32, and one that is exact for all int8 inputs.
  llvm::SmallVector<GemmInstruction, 4> instructions;
  /// Instructions that only some of the CPUs have. Each works on the packed weights of another, so
  /// a kernel has the loops of both, and asks the CPU which to run.
  llvm::SmallVector<GemmInstruction, 3> extensions;
  /// Whether it has AMX's tile registers, for int8 and bf16. Their GEMM has loops of its own.
  bool hasAmx = false;
  /// Whether its compiler does all the loads of a loop's body before the arithmetic, as V8 does. A
  /// tile then holds a factor for each row, and more than one step at a time would spill.
  bool loadsFirst = false;

  double fmaLatency = 4;
  double loadsPerCycle = 2;

  /// The largest cache that a core has to itself, and its share of the next.
  int64_t privateCacheBytes = 512 << 10;
  int64_t sharedCacheBytes = 8 << 20;
  double sharedCacheBytesPerCycle = 12;
  double memoryBytesPerCycle = 5;
  /// Whether weights that are read once, in order, come sooner with prefetch instructions.
  bool prefetchesStreams = true;

  const GemmInstruction &fp32() const;
  const GemmInstruction &int8() const;
  /// These two are null where there is none. The second takes uint8, and saturates on large pairs.
  const GemmInstruction *bf16() const;
  const GemmInstruction *saturatingInt8() const;

  /// Null if nothing takes the place of `base`, with a left operand of `lhs`.
  const GemmInstruction *extensionOf(const GemmInstruction &base, Element lhs) const;

  double fmasPerCycle() const { return 1 / fp32().cycles; }
};

/// A fast kernel gives way to a slower one rather than take more than this for zeros, or in each
/// thread for its copy of an input.
constexpr int64_t mostExtraBytes = int64_t{64} << 20;

} // namespace castnn

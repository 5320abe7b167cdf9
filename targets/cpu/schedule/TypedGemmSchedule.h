// The tiles and cache blocks of a matmul of float64, int32 or int64.
#pragma once

#include "targets/cpu/isa/InstructionSet.h"

namespace castnn::cpu {

struct TypedGemmShape {
  int64_t batch;
  int64_t rows;
  int64_t depth;
  int64_t columns;
  int64_t elementBytes;
  bool isFloat;
  bool hasConstantRhs;
  /// Whether the elements of a row of the right operand are neighbours.
  bool hasContiguousRhs;

  /// A vector of 64-bit lanes is a pair.
  int64_t registersPerVector() const { return elementBytes / floatBytes; }
};

struct TypedGemmSchedule {
  /// How a tile finds its strip of the right operand.
  enum class Panels : uint8_t { Stored, PackedByTask, InPlace };

  int64_t tileRows;
  int64_t stripWidth;
  int64_t blockRows;
  int64_t blockStrips;
  int64_t blockDepth;
  Panels panels;
};

/// Whether vectors along the depth, as a reduction has them, serve better than tiles.
bool prefersDotProducts(const TypedGemmShape &shape);

TypedGemmSchedule scheduleTypedGemm(const TypedGemmShape &shape, const InstructionSet &isa);

} // namespace castnn::cpu

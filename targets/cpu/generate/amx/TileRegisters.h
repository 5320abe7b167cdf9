// The microkernel of AMX: 2 x 2 tile registers of accumulators, which two of each operand feed.
#pragma once

#include "compiler/generate/KernelBuilder.h"

namespace castnn::cpu {

/// 32 rows or columns of an operand, as two registers take them.
struct TileOperand {
  Pointer first;
  /// In elements: between the rows of a register, and between the two registers.
  int64_t rowStride;
  int64_t registerStride;
  bool streams = false;
};

class TileRegisters {
public:
  /// `element` is that of the left operand, as in `cpu.tile_dot`. A tile that is not `tall` has 16
  /// rows, and one that is not `wide` 16 columns.
  TileRegisters(KernelBuilder &k, mlir::Type element, Val tall, Val wide)
      : k(k), element(element), tall(tall), wide(wide) {}

  /// Emits `body` with the registers configured, and releases them after it.
  static void use(KernelBuilder &k, int64_t stepBytes, llvm::function_ref<void()> body);

  /// Every row starts from `starts`, or from zero if that is null.
  void start(const Pointer &starts) const;
  /// One step of the depth.
  void accumulate(const TileOperand &lhs, const TileOperand &rhs) const;
  void store(const Pointer &to, int64_t rowStride) const;

private:
  void forEachRegister(llvm::function_ref<void(int64_t row, int64_t column)> body) const;
  void load(int64_t tile, const Pointer &from, int64_t stride, bool streams) const;

  KernelBuilder &k;
  mlir::Type element;
  Val tall;
  Val wide;
};

} // namespace castnn::cpu

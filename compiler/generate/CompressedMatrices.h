// Packs compressed weights as the right operand of a GEMM, and widens them again in a kernel.
#pragma once

#include "compiler/constants/CompressedData.h"
#include "compiler/generate/KernelBuilder.h"
#include "compiler/generate/PanelLayout.h"

namespace castnn {

/// Codes, scales or zero points, in panels. Integers and bf16 values of neighbouring rows share an
/// int32, the first in the lowest bits, so that two shifts take one row out of a vector. So do fp16
/// values, for kernels that multiply such pairs.
struct PackedNumbers {
  int64_t rowsPerElement() const { return isBitPacked ? 32 / bits : 1; }
  /// The element that holds the number for a place in the matrices.
  Index offsetOf(const Index &batch, const Index &row, const Index &column) const;
  /// The numbers for the columns from `column` on, as floats; a scalar if they share one.
  Val load(const Pointer &first, const Index &batch, const Index &row, const Index &column,
           Lanes lanes) const;

  HostTensor elements;
  /// Counts elements, not numbers.
  PanelLayout layout = {};
  int64_t bits = 32;
  bool isBitPacked = false;
  bool isInteger = false;
  bool isFp16 = false;
  /// So many rows and columns of the matrices share a number; 0 stands for all.
  int64_t rowBlock = 1;
  int64_t columnBlock = 1;
};

class CompressedMatrices {
public:
  /// `tensor` is a compressed constant, or a strided view of one. `lanes` says how kernels load it.
  CompressedMatrices(mlir::Value tensor, const PanelLayout &layout, MatrixSource source,
                     Lanes lanes, bool pairsFp16 = false);

  /// The matrices as arguments of one kernel.
  class Bound {
  public:
    /// A vector of the weights from `column` on, which is a multiple of the lanes.
    Val load(const Index &batch, const Index &row, const Index &column) const;
    /// Where the code of a weight is.
    Pointer codeAt(const Index &batch, const Index &row, const Index &column) const {
      return codes + owner->codes.offsetOf(batch, row, column);
    }
    /// The numbers that go with the codes of a vector; null if all zero points are 0.
    Val scaleAt(const Index &batch, const Index &row, const Index &column) const {
      return owner->scales.load(scales, batch, row, column, owner->loadedLanes);
    }
    Val zeroPointAt(const Index &batch, const Index &row, const Index &column) const {
      return zeroPoints ? owner->zeroPoints.load(zeroPoints, batch, row, column, owner->loadedLanes)
                        : Val();
    }
    /// With this many rows unrolled, from a multiple of it on, every shift is a constant.
    int64_t rowsPerElement() const { return owner->codes.rowsPerElement(); }
    const CompressedMatrices &matrices() const { return *owner; }

  private:
    friend CompressedMatrices;
    const CompressedMatrices *owner = nullptr;
    Pointer codes;
    Pointer scales;
    Pointer zeroPoints;
  };

  Bound in(KernelBuilder &k) const;
  const PanelLayout &layout() const { return panelLayout; }
  Lanes lanes() const { return loadedLanes; }
  int64_t bitsPerCode() const { return codes.bits; }
  bool hasZeroPoints() const { return static_cast<bool>(zeroPoints.elements); }

private:
  PanelLayout panelLayout;
  Lanes loadedLanes;
  PackedNumbers codes;
  PackedNumbers scales;
  PackedNumbers zeroPoints;
};

} // namespace castnn

// Copies a scalar region into a kernel, turning tensor accesses into loads and stores. With lanes,
// what varies becomes a vector, and a branch that varies runs both its sides under masks.
#pragma once

#include "compiler/generate/IntegerRanges.h"
#include "compiler/generate/LaneAccess.h"

#include "mlir/IR/IRMapping.h"

namespace castnn {

class RegionEmitter {
public:
  RegionEmitter(KernelBuilder &k, mlir::Region &region, llvm::ArrayRef<Index> indices, Lanes lanes)
      : k(k), region(region), indices(indices), lanes(lanes), ranges(region) {}

  Val emit(mlir::ValueRange arguments);

private:
  /// An integer that grows by `stride` from each lane to the next.
  struct Progression {
    Val first;
    int64_t stride;
  };

  // Values and accesses: RegionEmitter.cpp
  Val lookup(mlir::Value value);
  void define(mlir::Value original, Val value) { mapping.map(original, value.get()); }
  void emit(mlir::Operation *op);
  Val emitRead(graph::ReadOp read);
  Val emitGuard(graph::GuardOp guard);
  Val emitElementwise(mlir::Operation *op, Vals operands);
  LaneIndex laneIndexOf(const Index &index, int64_t size);
  llvm::SmallVector<LaneIndex> indicesInto(mlir::Value tensor, mlir::ValueRange values);
  std::optional<Progression> progressionOf(mlir::Value value);

  // Loops and branches: RegionControlFlow.cpp
  void copy(mlir::Operation *op);
  mlir::Type carriedType(mlir::Value original);
  void defineCarried(mlir::ValueRange originals, mlir::ValueRange carried);
  /// The vectors that the terminator of `block` takes, where its code runs under `condition`.
  Vals emitMasked(mlir::Block &block, Val condition);
  void emitVaryingBranch(mlir::Operation *op);
  void emitVaryingLoop(mlir::Operation *op);

  KernelBuilder &k;
  mlir::Region &region;
  llvm::ArrayRef<Index> indices;
  Lanes lanes;
  /// See `ActiveLanes`.
  Val mask;
  mlir::IRMapping mapping;
  /// Known only for a region with loops or branches.
  llvm::DenseSet<mlir::Value> varying;
  IntegerRanges ranges;
};

} // namespace castnn

// The loads and stores of a scalar region that runs in vectors.
#pragma once

#include "compiler/generate/KernelBuilder.h"

namespace castnn {

/// One index of an access, in one or both of two forms.
struct LaneIndex {
  /// In terms of the lane's number.
  std::optional<Index> symbolic;
  /// As a vector. If this is given too, `symbolic` holds only where all lanes are active.
  Val values;
};

/// Says which lanes of a vector a piece of code runs for.
struct ActiveLanes {
  Lanes lanes;
  /// Null outside branches and loops whose condition varies. It holds in some lane, and in none
  /// that is not in use.
  Val mask;

  /// Null if all lanes are active.
  Val orNull(Builder &b) const;
};

/// Reads only where an active lane says. The result is a scalar if no index varies.
Val loadInLanes(KernelBuilder &k, mlir::Value tensor, llvm::ArrayRef<LaneIndex> at,
                const ActiveLanes &active);
void storeInLanes(KernelBuilder &k, mlir::Value tensor, llvm::ArrayRef<LaneIndex> at, Val values,
                  Lanes lanes);

/// A padded read needs all its lanes on one side of each edge.
bool staysOnOneSide(graph::ReadOp read, llvm::ArrayRef<Index> at);

} // namespace castnn

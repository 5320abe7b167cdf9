// What vectors have beyond elementwise arithmetic: lane numbers, tests of masks, and accesses at an
// address for each lane. Only CPU targets can print these.
#pragma once

#include "compiler/generate/Pointer.h"

namespace castnn {

/// The width of a scalar, or of a vector's element. An index counts as 64 bits.
unsigned bitsOfLane(mlir::Type type);

/// Whether `mask`, a vector of bools or one bool, holds in some lane.
Val anyLane(Val mask);
/// Holds in the first `lanes.count` lanes.
Val lanesInUse(Builder &b, Lanes lanes);

/// `index` in each lane, as a vector of type `index`; a scalar if it does not vary. Lanes that are
/// not in use repeat the last that is.
Val valueInLanes(Builder &b, const Index &index, Lanes lanes);

/// Accesses at `pointer`, whose displacement has variables that are bound to vectors. All lanes
/// must be in range, in use or not.
Val gather(const Pointer &pointer, Lanes lanes);
void scatter(const Pointer &pointer, Val values, Lanes lanes);

} // namespace castnn

// How the memory accesses of a scalar region move along its domain, which decides its loops.
#pragma once

#include "compiler/support/Box.h"
#include "compiler/support/Index.h"

#include "mlir/IR/Region.h"

namespace castnn::cpu {

/// The largest number of dimensions, of at most `most` that end before dimension `end`, that can
/// run as one loop with no index divided. `result`, if given, is stored at the same indices.
size_t mergeableDims(mlir::Region &region, size_t end, size_t most, mlir::Value result = {});

/// Whether `region` gives vectors along `dim`, with every load one scalar or one whole
/// vector.
bool isContiguousAlong(mlir::Region &region, size_t dim);

/// The most trailing dimensions of `box` whose elements leave no gaps; at least the last.
size_t gaplessDims(const Box &box);

} // namespace castnn::cpu

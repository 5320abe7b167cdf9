// When an op may write its result over a tensor that it reads.
#pragma once

#include "dialects/graph/GraphOps.h"

namespace castnn {

/// Whether `result`, at `place`, could share a buffer with `root`, at `rootPlace`: its op uses each
/// element of `root`, if at all, only to compute the element that replaces it.
bool mayOverwrite(mlir::OpResult result, graph::PlaceAttr place, mlir::Value root,
                  graph::PlaceAttr rootPlace);

/// Whether the elements of `tensor`, whose root is at `rootPlace`, lie as `place` says; which
/// buffers the two name does not matter.
bool liesAt(mlir::Value tensor, graph::PlaceAttr rootPlace, graph::PlaceAttr place);

} // namespace castnn

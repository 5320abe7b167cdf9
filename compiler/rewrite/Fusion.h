// The two ways in which a map joins a neighbour, and when each is worth it.
#pragma once

#include "dialects/graph/GraphOps.h"

namespace castnn {

/// If `map` alone uses some producer's result, each element once, moves its work to the end of that
/// producer's element region. Gives the producer, or null.
graph::ProducerOp mergeIntoProducer(graph::MapOp map);

/// Computes, in the regions of `consumer`, each map that only it uses and that would not be
/// computed more often there. Says whether there was one.
bool inlineMaps(mlir::Operation *consumer);

} // namespace castnn

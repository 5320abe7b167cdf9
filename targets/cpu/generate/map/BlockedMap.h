// A map with a read that is contiguous along another loop than its columns: a transposition. It
// runs in cache blocks, so that each line of the source is fetched once.
#pragma once

#include "targets/cpu/generate/map/MapColumns.h"

namespace castnn::cpu {

/// The loop of the rows along which a read stays within a cache line while its columns leave it.
std::optional<int64_t> transposedLoop(const MapColumns &columns);

/// Emits the whole kernel, with blocks across `loop` and the columns.
void emitInBlocks(KernelBuilder &k, const MapColumns &columns, int64_t loop,
                  const InstructionSet &isa);

} // namespace castnn::cpu

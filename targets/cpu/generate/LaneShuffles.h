// Transposes and sums of several vectors at once. Their shuffles either stay within 128 bits or
// move such parts whole, which every target does in one instruction.
#pragma once

#include "compiler/emit/Val.h"

namespace castnn::cpu {

/// Of as many vectors of floats as each has lanes.
Vals transposed(const Vals &vectors);

/// Some steps toward the vector whose lane `i` is the sum of all lanes of vector number `i`. Each
/// of `vectors`, a power of two, is the result of this for `summed` of those.
Val sumEach(Vals vectors, int64_t summed = 1);

} // namespace castnn::cpu

// An int8 convolution whose groups have fewer outputs than a vector has lanes is fastest as a GEMM
// of wider groups, although their block-diagonal filter is mostly zeros.
#pragma once

#include "dialects/graph/GraphOps.h"
#include "targets/cpu/isa/InstructionSet.h"

namespace castnn::cpu {

/// Joins neighbouring groups of the quantised `conv` until they fill a vector, where that pays.
void mergeNarrowGroups(graph::ConvOp conv, const InstructionSet &isa);

} // namespace castnn::cpu

// What the weights of an int8 GEMM say about the inputs on which `vpmaddubsw` could saturate.
#pragma once

#include "compiler/constants/HostTensor.h"
#include "dialects/graph/GraphOps.h"

namespace castnn::cpu {

/// Two rows of int8, which have a pair for each two neighbouring channels of the input of `op`, a
/// convolution or a matmul. None is positive. If a pair of inputs times each of its two pairs is
/// above the minimum of int16, then its products with all of its weights fit int16.
HostTensor boundingPairsOf(mlir::Operation *op);

/// The share of the pairs of inputs that fail this, if they are spread around `mean` as a
/// quantised layer's results usually are.
double shareOfLargePairs(const HostTensor &boundingPairs, double mean);

} // namespace castnn::cpu

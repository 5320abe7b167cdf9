// Emits the input, filter and output transforms of Lavin and Gray's Winograd convolution.
#pragma once

#include "compiler/emit/Val.h"
#include "compiler/shapes/WinogradMatrices.h"

#include "llvm/ADT/STLFunctionalExtras.h"

namespace castnn {

/// Gives the value at a row and a column, which is asked for once, a column at a time.
using GridSource = llvm::function_ref<Val(int64_t row, int64_t column)>;
/// Takes one finished row.
using GridSink = llvm::function_ref<void(int64_t row, const Vals &values)>;

/// Those that apply along a grid's columns, and along its rows. Either may lack the point at
/// infinity, or be 1 x 1.
struct GridMatrices {
  WinogradMatrices down;
  WinogradMatrices across;
};

/// From points x points of the input to as many transformed values.
void transformPatch(const GridMatrices &matrices, GridSource source, GridSink sink);
/// From window x window weights to points x points.
void transformTaps(const GridMatrices &matrices, GridSource source, GridSink sink);
/// From points x points accumulators to tile x tile outputs.
void transformAccumulators(const GridMatrices &matrices, GridSource source, GridSink sink);

} // namespace castnn

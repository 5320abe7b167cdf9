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

/// From points x points of the input to as many transformed values.
void transformPatch(const WinogradMatrices &matrices, GridSource source, GridSink sink);
/// From window x window weights to points x points.
void transformTaps(const WinogradMatrices &matrices, GridSource source, GridSink sink);
/// The same in one dimension.
Vals transformLineOfTaps(const WinogradMatrices &matrices, const Vals &taps);
/// From points x points accumulators to tile x tile outputs.
void transformAccumulators(const WinogradMatrices &matrices, GridSource source, GridSink sink);

} // namespace castnn

// Emits Winograd's transforms of patches, of filters and of sums.
#pragma once

#include "compiler/emit/Val.h"
#include "compiler/select/WinogradMatrices.h"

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
/// From points x points sums to tile x tile outputs.
void transformSums(const WinogradMatrices &matrices, GridSource source, GridSink sink);

} // namespace castnn

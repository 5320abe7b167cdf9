// Finds keys that a run gives among those that the model lists.
#pragma once

#include "compiler/import/Operator.h"

#include <map>

namespace castnn::onnx {

/// A constant table from integers to numbers that are not negative. Keys that lie close together,
/// as the ids of strings do, index an array; others take a binary search without branches.
class KeyTable {
public:
  /// `keyType` is `Int32` or `Int64`.
  KeyTable(TensorBuilder &builder, DType keyType, const std::map<int64_t, int64_t> &entries);

  /// An `i32`, which is -1 if `key` is not there.
  Val find(ElementBuilder &b, Val key) const;

private:
  /// Null if `values` is indexed by the key less `least`, and ends in a -1 for all others.
  Tensor keys;
  Tensor values;
  int64_t least = 0;
};

/// For each element of `x`, as `int32`: where it is in the constant vector `keys`, or -1. Of equal
/// keys the last counts. A NaN finds a NaN, and -0 finds 0.
Expected<Tensor> positionsIn(TensorBuilder &builder, const Tensor &keys, const Tensor &x);

/// The one of two attributes that the node has, a list of strings or of integers, as a vector.
Expected<Tensor> stringsOrIntegers(Node &node, StringRef strings, StringRef integers);

} // namespace castnn::onnx

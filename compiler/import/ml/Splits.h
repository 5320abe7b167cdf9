// Turns every kind of test in a tree into one: whether an unsigned *key* is above a threshold.
// Keys are in the order of their floats, so each row takes exactly the model's branch. A NaN gets
// the least key or the greatest, and a feature whose tests need both has two columns of keys.
#pragma once

#include "compiler/import/ml/Forest.h"

namespace castnn::onnx {

struct Splits {
  struct Split {
    bool isLeaf() const { return column == 0; }

    int64_t column = 0;
    uint64_t threshold = 0;
    /// For a key that is not above the threshold, and for one that is.
    std::array<int64_t, 2> children = {};
  };

  struct Column {
    auto operator<=>(const Column &) const = default;

    int64_t feature = 0;
    bool missingIsGreatest = false;
  };

  /// The forest's nodes keep their positions, and further splits follow them.
  std::vector<Split> splits;
  /// Column 0 stands for no feature.
  std::vector<Column> columns;
};

/// For features of `dtype`, which is float or double.
Splits splitsOf(const Forest &forest, DType dtype);

/// Rows x columns of keys, as `word`, which is an unsigned type no narrower than that of `rows`.
Expected<Tensor> keysOf(Node &node, const Tensor &rows, ArrayRef<Splits::Column> columns,
                        DType word);

} // namespace castnn::onnx

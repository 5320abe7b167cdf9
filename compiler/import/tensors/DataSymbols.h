// Keeps track of the data symbols of one model, and of the bounds that the user gave for them.
#pragma once

#include "compiler/import/onnx/ImportOptions.h"
#include "compiler/import/tensors/Tensor.h"

#include <set>

namespace castnn::onnx {

struct SizeBound {
  int64_t most = 0;
  /// The value whose `--bound` this is; none if the model's own arithmetic shows it.
  std::optional<std::string> value;
};

class DataSymbols {
public:
  struct Entry {
    SizeExpr symbol;
    /// How it was computed from `unknown`s, so that an equal computation can take this symbol.
    std::optional<SizeExpr> formula;
  };

  /// A new one, which joins those in scope.
  SizeExpr add(Interval range, bool isBoundByOption = false);
  /// Whether code at the insertion point may name `size`.
  bool areInScope(const SizeExpr &size) const;
  std::optional<SizeExpr> withFormula(const SizeExpr &formula) const;
  /// Stands for an element of an integer tensor that the data decides. It is never in scope.
  SizeExpr unknown(mlir::Value tensor, ArrayRef<int64_t> at);

  /// The bound for a size of the current node, which is at most `found`. The bound for all sizes
  /// spares one that `limit` keeps within a size that is bounded already.
  Expected<SizeBound> boundFor(int64_t found, const SizeExpr &limit = 0);
  /// Fails for a value with a `--bound` that was of no use.
  Error checkBounds() const;

  std::vector<Entry> inScope;
  const ImportOptions *options = nullptr;
  /// Those of the node that is being imported.
  ArrayRef<std::string> outputNames;

private:
  unsigned count = 0;
  std::set<unsigned> boundByOption;
  /// Each value for which a bound was looked up.
  std::set<std::string> sizedValues;
  std::map<std::tuple<void *, const void *, Shape>, unsigned> unknowns;
};

} // namespace castnn::onnx

// A range often starts at sizes for which the model is invalid, as 1..960 does before a 4x4 window.
// There sizes come out as 0, which keeps their arithmetic from simplifying. So a model is imported
// again with its symbols starting at their least valid sizes. Its ports keep the declared ranges.
#pragma once

#include "compiler/import/tensors/TensorBuilder.h"

#include <map>

namespace castnn::onnx {

class ValidRanges {
public:
  /// An input's size, without the values that are known to be invalid.
  SizeExpr narrowed(const SizeExpr &declared);
  /// The reverse.
  SizeExpr declared(const SizeExpr &narrowed) const;

  /// Learns from what an import required. Gives whether any range became narrower.
  bool narrow(ArrayRef<Requirement> requirements);
  /// Those that refuse the sizes which were left out. A run must check them first.
  ArrayRef<Requirement> exclusions() const { return exclusionList; }

private:
  struct Symbol {
    SizeExpr declared;
    SizeRange valid;
  };

  bool raiseLow(unsigned id, SizeRange &range, const Requirement &requirement);

  std::map<unsigned, Symbol> symbols;
  std::vector<Requirement> exclusionList;
};

} // namespace castnn::onnx

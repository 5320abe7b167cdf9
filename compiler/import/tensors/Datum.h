// What a name in an ONNX graph stands for. Sequences, optionals and forks exist only in the
// importer.
#pragma once

#include "compiler/import/tensors/Tensor.h"

#include <variant>

namespace castnn::onnx {

/// Items whose number varies, joined along one axis.
struct PackedItems {
  Size count() const { return ends ? ends.size(0) : joined.size(axis); }

  Tensor joined;
  int64_t axis = 0;
  /// Where each item ends, as `int64`. Null if each is one position, and lacks the axis.
  Tensor ends;
  /// Of an item along the axis.
  Interval lengths = {1, 1};
};

struct Sequence {
  std::vector<Tensor> items;
  /// These come before `items`.
  std::optional<PackedItems> packed;
};

struct Fork;

/// An optional is what it holds, or else nothing.
using Datum = std::variant<std::monostate, Tensor, Sequence, Fork>;

/// One of two values that no one tensor can stand for, such as two of different ranks.
struct Fork {
  const Datum &side(bool holds) const { return (*sides)[holds ? 0 : 1]; }

  /// 1 for the first side, and 0 for the second.
  SizeExpr condition;
  std::shared_ptr<const std::array<Datum, 2>> sides;
};

inline Fork forkOf(const SizeExpr &condition, Datum ifTrue, Datum ifFalse) {
  return {condition, std::make_shared<std::array<Datum, 2>>(
                         std::array{std::move(ifTrue), std::move(ifFalse)})};
}

struct Results : llvm::SmallVector<Datum, 1> {
  using SmallVector::SmallVector;
  Results(const Tensor &tensor) { push_back(tensor); }
  Results(const Sequence &sequence) { push_back(sequence); }
  Results(const Tensors &tensors) : SmallVector(tensors.begin(), tensors.end()) {}
};

/// The tensors that make up a tensor or a sequence.
llvm::SmallVector<Tensor *> tensorsIn(Datum &datum);
/// Whether the two differ at most in the sizes, the types and the elements of those tensors.
bool haveOneStructure(const Datum &lhs, const Datum &rhs);
/// Such as "float[1, 3]" or "a sequence of 2".
std::string describe(const Datum &datum);

} // namespace castnn::onnx

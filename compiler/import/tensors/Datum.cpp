#include "compiler/import/tensors/Datum.h"

namespace castnn::onnx {

llvm::SmallVector<Tensor *> tensorsIn(Datum &datum) {
  if (auto *tensor = std::get_if<Tensor>(&datum))
    return {tensor};
  llvm::SmallVector<Tensor *> tensors;
  auto *sequence = std::get_if<Sequence>(&datum);
  if (!sequence)
    return tensors;
  llvm::append_range(tensors, llvm::make_pointer_range(sequence->items));
  if (std::optional<PackedItems> &packed = sequence->packed) {
    tensors.push_back(&packed->joined);
    if (packed->ends)
      tensors.push_back(&packed->ends);
  }
  return tensors;
}

static bool haveOneRank(const Tensor &lhs, const Tensor &rhs) {
  return lhs && rhs ? lhs.rank() == rhs.rank() : !lhs && !rhs;
}

bool haveOneStructure(const Datum &lhs, const Datum &rhs) {
  if (lhs.index() != rhs.index() || std::holds_alternative<Fork>(lhs))
    return false;
  if (const auto *tensor = std::get_if<Tensor>(&lhs))
    return haveOneRank(*tensor, std::get<Tensor>(rhs));
  const auto *left = std::get_if<Sequence>(&lhs);
  const auto *right = std::get_if<Sequence>(&rhs);
  if (!left)
    return true;
  PackedItems first = left->packed.value_or(PackedItems());
  PackedItems second = right->packed.value_or(PackedItems());
  return llvm::equal(left->items, right->items, haveOneRank) && first.axis == second.axis &&
         haveOneRank(first.joined, second.joined) && haveOneRank(first.ends, second.ends);
}

std::string describe(const Datum &datum) {
  if (const auto *tensor = std::get_if<Tensor>(&datum))
    return tensor->str();
  if (const auto *sequence = std::get_if<Sequence>(&datum))
    return sequence->packed ? "a sequence whose length varies"
                            : "a sequence of " + std::to_string(sequence->items.size());
  if (const auto *fork = std::get_if<Fork>(&datum))
    return describe(fork->side(true)) + " or " + describe(fork->side(false));
  return "nothing";
}

} // namespace castnn::onnx

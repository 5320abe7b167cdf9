#include "compiler/import/control/FlatOutput.h"

#include "compiler/import/control/Branches.h"

#include <bit>

namespace castnn::onnx {
namespace {

struct Case {
  SizeExpr holds;
  Tensor tensor;
};

Error collectCases(const Datum &datum, const SizeExpr &holds, std::vector<Case> &cases) {
  if (const auto *fork = std::get_if<Fork>(&datum)) {
    TRY(collectCases(fork->side(true), holds * fork->condition, cases));
    return collectCases(fork->side(false), holds * (SizeExpr(1) - fork->condition), cases);
  }
  const auto &tensor = std::get<Tensor>(datum);
  if (tensor.rank() > maxArgumentRank)
    return makeError("it has rank {0}, but inputs and outputs may have at most {1}", tensor.rank(),
                     maxArgumentRank);
  cases.push_back({holds, tensor});
  return Error::success();
}

Sizes withAbsentAxes(Sizes sizes, unsigned mask) {
  for (size_t axis = 0; mask >> axis != 0; ++axis)
    if (mask >> axis & 1)
      sizes.insert(sizes.begin() + axis, 1);
  return sizes;
}

/// The axes that `x` lacks, chosen so that `bounds` need to grow least.
unsigned absentAxesOf(const Tensor &x, ArrayRef<int64_t> bounds) {
  std::pair<double, unsigned> best(HUGE_VAL, 0);
  for (unsigned mask = 0; mask < 1U << bounds.size(); ++mask) {
    if (std::popcount(mask) != std::ssize(bounds) - x.rank())
      continue;
    double count = 1;
    for (auto [size, bound] : llvm::zip_equal(withAbsentAxes(x.sizes(), mask), bounds))
      count *= static_cast<double>(std::max({size.bound, bound, int64_t{1}}));
    best = std::min(best, {count, mask});
  }
  return best.second;
}

Expected<Results> elementsOf(TensorBuilder &builder, const Datum &datum) {
  if (const auto *fork = std::get_if<Fork>(&datum))
    return buildBranch(builder, flagOf(builder, fork->condition),
                       [&](bool side) { return elementsOf(builder, fork->side(side)); });
  const auto &x = std::get<Tensor>(datum);
  Size count = builder.count(x.sizes());
  return builder.reshape(x, {count});
}

/// Known lists of different lengths stay a fork, unless they are made alike first.
Datum padded(TensorBuilder &builder, const Datum &datum, int64_t length) {
  if (const auto *fork = std::get_if<Fork>(&datum))
    return forkOf(fork->condition, padded(builder, fork->side(true), length),
                  padded(builder, fork->side(false), length));
  return builder.withRoom(std::get<Tensor>(datum), length);
}

} // namespace

Expected<FlatOutput> flattenOutput(TensorBuilder &builder, const Datum &output) {
  std::vector<Case> cases;
  TRY(collectCases(output, 1, cases));
  auto rankOf = [](const Case &each) { return each.tensor.rank(); };
  Shape bounds(std::ranges::max(cases, {}, rankOf).tensor.shape());
  FlatOutput flat{.sizes = SizeExprs(bounds.size())};
  int64_t length = 0;
  for (const auto &[holds, x] : cases) {
    unsigned mask = absentAxesOf(x, bounds);
    flat.absentAxes = flat.absentAxes + holds * mask;
    for (auto [sum, bound, size] :
         llvm::zip_equal(flat.sizes, bounds, withAbsentAxes(x.sizes(), mask))) {
      sum = sum + holds * size.expr();
      bound = std::max(bound, size.bound);
    }
    length = std::max(length, x.elementCount());
  }
  TRY(checkShape(bounds));
  for (auto [size, bound] : llvm::zip_equal(flat.sizes, bounds))
    size = builder.sizeOf(min(size, bound)).expr();

  Datum elements = TRY(elementsOf(builder, output)).front();
  if (std::holds_alternative<Fork>(elements))
    elements = TRY(elementsOf(builder, padded(builder, elements, length))).front();
  flat.elements = std::get<Tensor>(elements);
  return flat;
}

} // namespace castnn::onnx

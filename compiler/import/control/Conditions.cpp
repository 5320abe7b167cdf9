#include "compiler/import/control/Conditions.h"

namespace castnn::onnx {

Expected<std::optional<bool>> knownFlag(TensorBuilder &builder, const Tensor &flag) {
  if (!flag)
    return true;
  Interval range = TRY(builder.ranges(flag))[0];
  return range.min == range.max ? std::optional(range.min != 0) : std::nullopt;
}

Expected<std::optional<SizeExpr>> symbolicFlag(TensorBuilder &builder, const Tensor &flag) {
  if (std::optional<bool> known = TRY(knownFlag(builder, flag)))
    return SizeExpr(*known ? 1 : 0);
  return builder.symbolicValues(flag)[0];
}

Expected<Tensor> requireOnlyWhere(TensorBuilder &builder, size_t first, const Tensor &flag,
                                  bool wanted, const SizeExpr &reached) {
  // One that names a symbol of the guarded code is checked when that code binds it.
  std::vector<Requirement> added = ArrayRef(builder.requirements()).drop_front(first);
  builder.dropRequirements(first);
  std::vector<Requirement> inner;
  for (const Requirement &requirement : added)
    (builder.symbols().areInScope(requirement.margin) ? inner : builder.requirements())
        .push_back(requirement);
  if (inner.empty())
    return flag;
  if (std::optional<SizeExpr> value = TRY(symbolicFlag(builder, flag))) {
    SizeExpr runs = (wanted ? *value : SizeExpr(1) - *value) * reached;
    for (Requirement &requirement : inner) {
      requirement.margin = requirement.margin * runs;
      if (requirement.margin.min() < 0)
        builder.requirements().push_back(requirement);
    }
    return flag;
  }
  return builder.map(DType::Bool, {}, [&](ElementBuilder &b) {
    Val value = flag.read(b);
    Val areMet = b.boolean(true);
    for (const Requirement &requirement : inner)
      areMet = areMet & b.less(b.size(isLess(requirement.margin, 0) * reached), 1);
    return b.guard(areMet | (wanted ? ~value : value), value, graph::Fault::InvalidValue);
  });
}

} // namespace castnn::onnx

#include "compiler/import/control/CompositeInputs.h"

#include "compiler/import/control/Branches.h"
#include "compiler/import/control/Conditions.h"
#include "compiler/import/control/PackedItems.h"

namespace castnn::onnx {
namespace {

struct Part {
  PortPart info;
  Tensor tensor;
};

/// A fixed number of items stay apart, which every operator on sequences can take.
Expected<Sequence> unstack(TensorBuilder &builder, const Tensor &stack) {
  if (stack.rank() == 0)
    return makeError("a sequence's shape must start with the number of its items");
  if (stack.size(0).extent || stack.dim(0) > maxNodes)
    return Sequence{{}, PackedItems{stack}};
  Sequence sequence;
  for (int64_t item = 0; item < stack.dim(0); ++item)
    sequence.items.push_back(builder.pick(stack, 0, item));
  return sequence;
}

Expected<Sequence> unjoin(TensorBuilder &builder, const Part &joined, const Tensor &sizes) {
  if (joined.tensor.rank() == 0)
    return makeError("its items are scalars, which have no sizes; leave out '{0}.sizes'",
                     joined.info.whole);
  if (sizes.dim(0) == 0)
    return Sequence();
  return Sequence{{}, splitByLengths(builder, joined.tensor, joined.info.axis, sizes)};
}

Expected<SizeExpr> conditionOf(TensorBuilder &builder, const Tensor &flag) {
  if (std::optional<SizeExpr> known = TRY(symbolicFlag(builder, flag)))
    return *known;
  auto asInteger = [&](ElementBuilder &b) { return castElement(flag.read(b), DType::Int64); };
  return builder.computeInteger(asInteger, {0, 1});
}

Expected<Datum> assemble(TensorBuilder &builder, ArrayRef<Part> parts) {
  if (parts.empty())
    return Datum();
  const Tensor &first = parts[0].tensor;
  switch (parts[0].info.role) {
  case PartRole::Present: {
    SizeExpr holds = TRY(conditionOf(builder, first));
    return decidedSide(builder, forkOf(holds, TRY(assemble(builder, parts.drop_front())), Datum()));
  }
  case PartRole::Value: return Datum(first);
  case PartRole::Stack: return Datum(TRY(unstack(builder, first)));
  case PartRole::Joined: return Datum(TRY(unjoin(builder, parts[0], parts[1].tensor)));
  default: break;
  }
  Sequence sequence;
  for (const Part &item : parts)
    sequence.items.push_back(item.tensor);
  return Datum(sequence);
}

} // namespace

Error assembleComposites(BuildState &state, ArrayRef<Input> inputs,
                         llvm::StringMap<Datum> &values) {
  std::map<std::string, std::vector<Part>> composites;
  for (const Input &input : inputs) {
    if (!input.part)
      continue;
    composites[input.part->whole].push_back({*input.part, std::get<Tensor>(values[input.name])});
    values.erase(input.name);
  }
  for (const auto &[name, parts] : composites) {
    TensorBuilder builder(state, mlir::NameLoc::get(state.ir.getStringAttr(name)));
    values[name] = TRY(errorAt("input '" + name + "'", assemble(builder, parts)));
  }
  return Error::success();
}

} // namespace castnn::onnx

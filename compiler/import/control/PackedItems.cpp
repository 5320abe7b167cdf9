#include "compiler/import/control/PackedItems.h"

namespace castnn::onnx {

Expected<Tensor> stack(TensorBuilder &builder, ArrayRef<Tensor> parts, int64_t axis) {
  Tensors rows;
  for (const Tensor &part : parts) {
    if (part.rank() != parts[0].rank())
      return makeError("each part must have rank {0}, but is {1}", parts[0].rank(), part.str());
    rows.push_back(builder.unsqueeze(part, axis));
  }
  return builder.concat(rows, axis);
}

Expected<std::optional<int64_t>> raggedAxisOf(ArrayRef<Tensor> items) {
  std::optional<int64_t> ragged;
  for (const Tensor &item : items) {
    bool isAlike = item.rank() == items[0].rank();
    for (int64_t axis = 0; isAlike && axis < item.rank(); ++axis)
      if (item.size(axis) != items[0].size(axis))
        isAlike = std::exchange(ragged, axis).value_or(axis) == axis;
    if (!isAlike)
      return makeError("where a run decides a sequence's length or a position in it, the items may "
                       "differ along one axis at most, but two are {0} and {1}",
                       items[0].str(), item.str());
  }
  return ragged;
}

Expected<PackedItems> pack(TensorBuilder &builder, const Sequence &sequence,
                           std::optional<int64_t> raggedAxis) {
  PackedItems packed = sequence.packed.value_or(
      PackedItems{.axis = raggedAxis.value_or(0), .lengths = {raggedAxis ? maxElements : 1, 1}});
  if (sequence.items.empty())
    return packed;
  bool isRagged = packed.joined ? static_cast<bool>(packed.ends) : raggedAxis.has_value();
  Tensors parts;
  SizeExprs ends;
  SizeExpr end = 0;
  if (packed.joined) {
    parts.push_back(packed.joined);
    end = packed.joined.size(packed.axis).expr();
  }
  for (const Tensor &item : sequence.items) {
    if (item.rank() < packed.axis + (isRagged ? 1 : 0))
      return makeError("{0} does not suit the other items of the sequence", item.str());
    parts.push_back(isRagged ? item : builder.unsqueeze(item, packed.axis));
    SizeExpr length = parts.back().size(packed.axis).expr();
    ends.push_back(end = end + length);
    packed.lengths = {std::min(packed.lengths.min, length.min()),
                      std::max(packed.lengths.max, length.max())};
  }
  packed.joined = TRY(builder.concat(parts, packed.axis));
  if (!isRagged)
    return packed;
  Tensor added = builder.integerTensor(DType::Int64, std::ssize(ends), ends);
  packed.ends = packed.ends ? TRY(builder.concat({packed.ends, added}, 0)) : added;
  return packed;
}

PackedItems splitByLengths(TensorBuilder &builder, const Tensor &x, int64_t axis,
                           const Tensor &lengths) {
  Size whole = x.size(axis);
  auto addUp = [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    auto add = [&](const Index &part, const Vals &sum) {
      Val length = castElement(lengths.read(b, part), DType::Int64);
      Val end = sum[0] + length;
      Val fits = length.asUnsigned() <= whole.bound;
      Val isRight = b.less(part + 1, lengths.size(0).index(b));
      isRight = isRight | (end == whole.read(b));
      out[0].store(b, part, b.guard(fits & isRight, end, graph::Fault::InvalidValue));
      return Vals{end};
    };
    b.loop({"part", 0, lengths.size(0).index(b)}, {toInt64(b, 0)}, add);
  };
  Interval range = builder.commonRange(lengths);
  if (range.min == range.max && range.min >= 0 && range.min <= whole.bound)
    builder.requireEqual(lengths.size(0).expr() * range.min, whole.expr(),
                         "the parts do not add up to the axis to split");
  return {x,
          axis,
          builder.routine(DType::Int64, lengths.sizes(), {}, addUp)[0],
          {std::clamp<int64_t>(range.min, 0, whole.bound),
           std::clamp<int64_t>(range.max, 0, whole.bound)}};
}

Expected<Tensor> itemAt(TensorBuilder &builder, const PackedItems &items, const Tensor &position) {
  const Tensor &x = items.joined;
  auto number = [&](ElementBuilder &b) {
    return checkedIndex(b, position.read(b, {}), items.count());
  };
  if (!items.ends)
    return builder.map(
        x.dtype, x.sizes().slice(0, items.axis) + x.sizes().slice(items.axis + 1),
        [&](ElementBuilder &b) { return x.read(b, inserted(b.indices(), items.axis, number(b))); });

  Tensor start = builder.map(DType::Int64, {}, [&](ElementBuilder &b) {
    Index own = number(b);
    Val before = items.ends.read(b, b.max(own - 1, 0));
    return select(b.less(0, own), before, before.like(0));
  });
  auto length = [&](ElementBuilder &b) {
    Val end = items.ends.read(b, number(b));
    return end - start.read(b);
  };
  Sizes sizes = x.sizes();
  int64_t most = std::min(items.lengths.max, x.dim(items.axis));
  sizes[items.axis] =
      items.lengths.min >= most
          ? Size(most)
          : builder.sizeOf(TRY(builder.computeInteger(length, {items.lengths.min, most})));
  return builder.map(x.dtype, sizes, [&](ElementBuilder &b) {
    Val source = start.read(b, {}) + toInt64(b, b.index(items.axis));
    source = min(max(source, 0), x.dim(items.axis) - 1);
    return x.read(b, replaced(b.indices(), items.axis, toIndex(b, source, x.size(items.axis))));
  });
}

Expected<Tensor> stackOf(TensorBuilder &builder, const PackedItems &items) {
  Tensor x = items.joined;
  if (items.ends && items.lengths.min != items.lengths.max)
    return makeError("the items of the sequence may differ along axis {0}, so they can only be "
                     "joined along that",
                     items.axis);
  if (items.ends)
    x = builder.reshape(x, x.sizes().slice(0, items.axis) +
                               Sizes{items.count(), items.lengths.min} +
                               x.sizes().slice(items.axis + 1));
  return builder.moveAxis(x, items.axis, 0);
}

} // namespace castnn::onnx

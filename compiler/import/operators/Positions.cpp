// Refuses constants that are out of range, and guards the rest.
#include "compiler/import/operators/Positions.h"

namespace castnn::onnx {

Error checkConstantRange(TensorBuilder &builder, const Tensor &integers, StringRef role,
                         int64_t most) {
  // The run checks them too, so an earlier error is not worth much time.
  constexpr int64_t maxInspected = 1 << 16;
  if (integers.elementCount() > maxInspected || !builder.isConstant(integers))
    return Error::success();
  for (Interval value : TRY(builder.ranges(integers)))
    if (value.min < 0 || value.min > most)
      return makeError("{0} is {1}, which is out of the range from 0 to {2}", role, value.min,
                       most);
  return Error::success();
}

Index checkedPosition(ElementBuilder &b, Val integer, const Size &size, Val matters) {
  Val position = castElement(integer, DType::Int64);
  Val pastTheEnd = position.like(size.bound);
  return checkedIndex(b, select(position < 0, pastTheEnd, position), size, matters);
}

Expected<Tensor> checkedLengths(TensorBuilder &builder, const Tensor &lengths, StringRef role,
                                const Size &most) {
  if (!lengths)
    return lengths;
  TRY(checkConstantRange(builder, lengths, role, most.bound));
  return builder.map(DType::Int64, lengths.sizes(), [&](ElementBuilder &b) {
    Val length = castElement(lengths.read(b), DType::Int64);
    Val fits = length.asUnsigned() <= most.read(b);
    if (lengths.isBounded())
      fits = fits | ~lengths.sizes().cover(b, b.indices());
    return b.guard(fits, length, graph::Fault::IndexOutOfRange);
  });
}

} // namespace castnn::onnx

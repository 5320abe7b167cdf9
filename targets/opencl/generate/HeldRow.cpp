#include "targets/opencl/generate/HeldRow.h"

#include "compiler/generate/RowDivisor.h"

using namespace mlir;

namespace castnn::opencl {

bool hasVectorRows(graph::NormOp norm) {
  const int64_t length = norm.getType().getShape().back();
  return norm.getComputedType().isF32() && length > 0 && length % vectorLanes == 0;
}

void normalizeHeldRow(KernelBuilder &k, graph::NormOp norm, const Indices &row,
                      const RowMember &member, function_ref<void(const Indices &, Val)> finish) {
  const int64_t length = norm.getType().getShape().back(), vectors = length / vectorLanes;
  auto indicesOf = [&](const Index &position) {
    Indices at = row;
    at.push_back(position);
    return at;
  };
  struct Held {
    Indices at;
    Val exists, values;
  };
  SmallVector<Held> held;
  for (int64_t first = 0; first < vectors; first += member.members) {
    const Index vector = member.number + first;
    const Indices at = indicesOf(k.min(vector, vectors - 1) * vectorLanes + wholeVector.index());
    held.push_back({at, k.less(vector, vectors),
                    loadAs(k.at(norm.getInput(), at), k.f32(), wholeVector).named("held")});
  }
  auto meanOf = [&](function_ref<Val(Val)> term) {
    Val sums = held.front().values.like(0);
    for (const Held &vector : held)
      sums = sums + loadIf(vector.exists, [&] { return term(vector.values); }, sums.like(0));
    const Val own = (extractLane(sums, 0) + extractLane(sums, 1)) +
                    (extractLane(sums, 2) + extractLane(sums, 3));
    return member.sum(own) / length;
  };

  if (norm.getCentered()) {
    // Shifted by the first element, a row of equal values has exactly that mean.
    const Val first = loadAs(k.at(norm.getInput(), indicesOf(0)), k.f32());
    const Val mean = (first + meanOf([&](Val values) { return values - first; })).named("mean");
    for (Held &vector : held)
      vector.values = vector.values - mean;
  }
  const Val variance = meanOf([](Val values) { return values * values; });
  const RowDivisor divisor(norm, sqrt(variance + norm.getEpsilon().convertToDouble()));
  for (const Held &vector : held)
    k.when(vector.exists, [&] { finish(vector.at, divisor.divide(vector.values)); });
}

} // namespace castnn::opencl

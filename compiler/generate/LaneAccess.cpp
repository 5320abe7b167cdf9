#include "compiler/generate/LaneAccess.h"

#include "compiler/generate/LaneOps.h"

using namespace mlir;

namespace castnn {

Val ActiveLanes::orNull(Builder &b) const {
  return mask || lanes.count >= lanes.width ? mask : lanesInUse(b, lanes);
}

static bool isSymbolic(const LaneIndex &index) { return index.symbolic.has_value(); }

static Pointer symbolicPointer(KernelBuilder &k, Value tensor, ArrayRef<LaneIndex> at) {
  return k.at(tensor,
              llvm::map_to_vector<4>(at, [](const LaneIndex &index) { return *index.symbolic; }));
}

/// Idle lanes get the index 0.
static Pointer pointerPerLane(KernelBuilder &k, Value tensor, ArrayRef<LaneIndex> at,
                              const ActiveLanes &active) {
  Indices bound;
  for (auto [index, size] : llvm::zip_equal(at, graph::shapeOf(tensor))) {
    if (index.values) {
      Val mask = active.orNull(k);
      Val safe = mask ? select(mask, index.values, index.values.like(0)) : index.values;
      bound.push_back(k.bind(safe, 0, size - 1));
    } else if (variesByLane(*index.symbolic)) {
      bound.push_back(k.bind(valueInLanes(k, *index.symbolic, active.lanes), 0, size - 1));
    } else {
      bound.push_back(*index.symbolic);
    }
  }
  return k.at(tensor, bound);
}

Val loadInLanes(KernelBuilder &k, Value tensor, ArrayRef<LaneIndex> at, const ActiveLanes &active) {
  // Only code that never runs, or whose guard has failed, can reach an empty tensor.
  if (graph::typeOf(tensor).getNumElements() == 0)
    return k.integer(0, graph::typeOf(tensor).getElementType());
  Lanes lanes = active.lanes;
  auto gathered = [&] { return gather(pointerPerLane(k, tensor, at, active), lanes); };
  auto loaded = [&] { return symbolicPointer(k, tensor, at).load(lanes); };
  if (!llvm::all_of(at, isSymbolic))
    return gathered();
  if (!active.mask || llvm::none_of(at, [](const LaneIndex &index) { return bool(index.values); }))
    return loaded();
  return k.branch(
      anyLane(active.mask ^ lanesInUse(k, lanes)),
      [&] { return Vals{broadcast(gathered(), lanes.width)}; },
      [&] { return Vals{broadcast(loaded(), lanes.width)}; })[0];
}

void storeInLanes(KernelBuilder &k, Value tensor, ArrayRef<LaneIndex> at, Val values, Lanes lanes) {
  if (llvm::all_of(at, isSymbolic))
    symbolicPointer(k, tensor, at).store(values, lanes);
  else
    scatter(pointerPerLane(k, tensor, at, {lanes, {}}), values, lanes);
}

bool staysOnOneSide(graph::ReadOp read, ArrayRef<Index> at) {
  if (read.getPadding())
    for (auto [index, size] : llvm::zip_equal(at, graph::shapeOf(read.getTensor())))
      if (variesByLane(index) && (index.min() < 0 || index.max() >= size))
        return false;
  return true;
}

} // namespace castnn

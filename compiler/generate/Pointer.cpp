#include "compiler/generate/Pointer.h"

#include "dialects/kernel/KernelOps.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace castnn {

bool variesByLane(ArrayRef<Index> indices) {
  return llvm::any_of(indices, [](const Index &index) { return index.dependsOn(Lanes::variable); });
}

Index inLane(const Index &index, const Index &lane) {
  return index.substitute([&](const Index::Atom &variable) {
    return variable.id == Lanes::variable
               ? lane
               : Index::variable(variable.id, variable.min, variable.max);
  });
}

Val Pointer::address() const {
  Builder &b = builder();
  return b.create<kernel::OffsetOp>(base.type(), base.get(), b.value(offset).get());
}

Pointer Pointer::pinned(const Twine &name) const {
  Val moved = address();
  return Pointer(moved.get() == base.get() ? moved : moved.named(name));
}

Val Pointer::load(Lanes lanes) const {
  Builder &b = builder();
  std::optional<int64_t> stride = offset.strideOf(Lanes::variable);
  if (stride == 0)
    return b.create<memref::LoadOp>(base.get(), b.value(offset).get());
  if (stride == 1)
    return lane(0).loadVector(lanes);
  SmallVector<Value> elements;
  for (int64_t number = 0; number < lanes.count; ++number)
    elements.push_back(lane(number).load().get());
  elements.resize(lanes.width, elements.back());
  return b.create<vector::FromElementsOp>(VectorType::get(lanes.width, elementType()), elements);
}

void Pointer::store(Val value, Lanes lanes) const {
  Builder &b = builder();
  if (value.lanes() == 0 && lanes.count == 1) {
    Value index = b.value(offset).get();
    memref::StoreOp::create(b.ir(), b.location(), value.get(), base.get(), index);
  } else if (lanes.count == 1 || offset.strideOf(Lanes::variable) == 1) {
    lane(0).storeVector(value, lanes);
  } else {
    for (int64_t number = 0; number < lanes.count; ++number)
      lane(number).store(extractLane(value, number));
  }
}

Val Pointer::loadVector(Lanes lanes) const {
  Builder &b = builder();
  auto type = VectorType::get(lanes.width, elementType());
  Value index = b.value(offset).get();
  if (lanes.count == lanes.width)
    return b.create<vector::LoadOp>(type, base.get(), index);
  return b.create<kernel::LoadFirstOp>(type, base.get(), index, lanes.count);
}

void Pointer::storeVector(Val value, Lanes lanes) const {
  Builder &b = builder();
  Value vector = broadcast(value, lanes.width).get();
  Value index = b.value(offset).get();
  if (lanes.count == lanes.width)
    vector::StoreOp::create(b.ir(), b.location(), vector, base.get(), index);
  else
    kernel::StoreFirstOp::create(b.ir(), b.location(), vector, base.get(), index, lanes.count);
}

Val Pointer::loadGroups(VectorType type, bool splat, bool extendsByZeros) const {
  Builder &b = builder();
  return b.create<kernel::LoadGroupsOp>(type, base.get(), b.value(offset).get(), splat,
                                        extendsByZeros);
}

void Pointer::storeGroups(Val groups) const {
  Builder &b = builder();
  Value index = b.value(offset).get();
  kernel::StoreGroupsOp::create(b.ir(), b.location(), groups.get(), base.get(), index);
}

void Pointer::prefetch() const {
  Builder &b = builder();
  Value index = b.value(offset).get();
  memref::PrefetchOp::create(b.ir(), b.location(), base.get(), index, /*isWrite=*/false,
                             /*localityHint=*/2, /*isDataCache=*/true);
}

Pointer select(Val condition, const Pointer &ifTrue, const Pointer &ifFalse) {
  // Choosing the base and the offset apart never forms an address outside a buffer.
  Builder &b = condition.builder();
  auto baseOf = [](const Pointer &pointer) {
    return (pointer + pointer.displacement() * -1).address();
  };
  Val base = select(condition, baseOf(ifTrue), baseOf(ifFalse));
  Val whenTrue = b.value(ifTrue.displacement());
  Val offset = select(condition, whenTrue, b.value(ifFalse.displacement()));
  return Pointer(b.create<kernel::OffsetOp>(base.type(), base.get(), offset.get()));
}

Val extractLane(Val vector, int64_t lane) {
  if (vector.lanes() == 0)
    return vector;
  return vector.builder().create<vector::ExtractOp>(vector.get(), lane);
}

} // namespace castnn

#include "compiler/generate/ScalarRegion.h"

#include "compiler/generate/RegionEmitter.h"

using namespace mlir;

namespace castnn {

Val emitRegion(KernelBuilder &k, Region &region, ArrayRef<Index> indices, ValueRange arguments,
               Lanes lanes) {
  return RegionEmitter(k, region, indices, lanes).emit(arguments);
}

void emitElements(KernelBuilder &k, graph::ProducerOp op, ArrayRef<Index> indices, Val computed,
                  Lanes lanes, function_ref<void(ArrayRef<Index>, Val, Lanes)> store) {
  Region &region = op.getElementRegion();
  auto emitAt = [&](ArrayRef<Index> at, Val value, Lanes used) {
    SmallVector<Value, 1> arguments;
    if (value)
      arguments.push_back(value.get());
    store(at, emitRegion(k, region, at, arguments, used), used);
  };
  if (lanes.width == 0 || canVectorize(region, indices))
    return emitAt(indices, computed, lanes);

  Pointer spilled;
  if (computed) {
    spilled = k.array("lanes", computed.elementType(), lanes.width);
    spilled.storeVector(computed, Lanes::full(lanes.width));
  }
  k.loop({"lane", 0, lanes.count}, [&](const Index &lane) {
    Indices at =
        llvm::map_to_vector<4>(indices, [&](const Index &index) { return inLane(index, lane); });
    emitAt(at, computed ? (spilled + lane).load() : Val(), {});
  });
}

void storeElements(KernelBuilder &k, graph::ProducerOp op, ArrayRef<Index> indices, Val computed,
                   Lanes lanes) {
  emitElements(k, op, indices, computed, lanes, [&](ArrayRef<Index> at, Val value, Lanes used) {
    k.at(op->getResult(0), at).store(value, used);
  });
}

} // namespace castnn

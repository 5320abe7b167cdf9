// The scalar form of an op on vectors, for the ops and the operands that have no other.
#include "targets/cpu/generate/legalize/LegalizeVectors.h"

#include "compiler/generate/LaneOps.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace castnn {

Val laneByLane(Builder &b, Operation *op) {
  Val result = b.wrap(op->getResult(0));
  Lanes lanes = Lanes::full(result.lanes());
  // An index may be shorter than its lane.
  auto stored = [&](Type type) { return type.isIndex() ? b.ir().getI64Type() : type; };
  auto arrayFor = [&](Val vector) {
    auto type = MemRefType::get(lanes.width, stored(vector.elementType()));
    return Pointer(b.create<memref::AllocaOp>(type).named("lanes"));
  };
  SmallVector<Pointer> operands;
  for (Value operand : op->getOperands()) {
    operands.push_back(arrayFor(b.wrap(operand)));
    operands.back().storeVector(convert(b.wrap(operand), operands.back().elementType()), lanes);
  }
  Pointer results = arrayFor(result);
  b.loop({"lane", 0, lanes.width}, [&](const Index &lane) {
    SmallVector<Value> scalars;
    for (auto [array, operand] : llvm::zip_equal(operands, op->getOperands()))
      scalars.push_back(convert((array + lane).load(), getElementTypeOrSelf(operand)).get());
    Val scalar =
        b.apply(op->getName().getStringRef(), scalars, result.elementType(), op->getAttrs());
    (results + lane).store(convert(scalar, results.elementType()));
  });
  return convert(results.loadVector(lanes), result.elementType());
}

Val unlessRare(Val isRare, Operation *op, function_ref<Val()> usual) {
  Builder &b = isRare.builder();
  return b.branch(
      anyLane(isRare), [&] { return Vals{laneByLane(b, op)}; }, [&] { return Vals{usual()}; })[0];
}

} // namespace castnn

// Moves truncations to int32 back through the arithmetic that they follow, as on a gather's
// address.
#include "targets/cpu/generate/legalize/LegalizeVectors.h"

#include "compiler/generate/LaneOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::arith;

namespace castnn {

static bool convertsIntegers(Operation *op) {
  return isa_and_nonnull<ExtSIOp, ExtUIOp, TruncIOp, IndexCastOp, IndexCastUIOp>(op);
}

static Value lowHalfOf(Value value, DenseMap<Value, Value> &known) {
  if (bitsOfLane(value.getType()) != 64)
    return value;
  if (Value found = known.lookup(value))
    return found;
  Operation *op = value.getDefiningOp();
  Builder b(OpBuilder(value.getContext()), UnknownLoc::get(value.getContext()));
  b.ir().setInsertionPointAfterValue(value);
  Type int32 = b.ir().getI32Type();
  Val wide = b.wrap(value);
  Val low;
  if (convertsIntegers(op)) {
    Val source = b.wrap(lowHalfOf(op->getOperand(0), known));
    low = convert(source.asUnsigned(isa<ExtUIOp, IndexCastUIOp>(op)), int32);
  } else if (auto splat = dyn_cast_if_present<vector::BroadcastOp>(op)) {
    low = broadcast(convert(b.wrap(splat.getSource()), int32), wide.lanes());
  } else if (isa_and_nonnull<AddIOp, SubIOp, MulIOp, AndIOp, OrIOp, XOrIOp, SelectOp>(op)) {
    SmallVector<Value> operands;
    for (Value operand : op->getOperands())
      operands.push_back(lowHalfOf(operand, known));
    low = b.apply(op->getName().getStringRef(), operands, VectorType::get(wide.lanes(), int32));
  } else {
    low = convert(wide, int32);
  }
  return known[value] = low.get();
}

void narrowIntegers(Operation *kernel) {
  SmallVector<Operation *> truncations;
  kernel->walk([&](Operation *op) {
    if (convertsIntegers(op) && isa<VectorType>(op->getResult(0).getType()) &&
        bitsOfLane(op->getOperand(0).getType()) == 64 &&
        bitsOfLane(op->getResult(0).getType()) <= 32)
      truncations.push_back(op);
  });
  DenseMap<Value, Value> known;
  for (Operation *op : truncations) {
    Builder b(OpBuilder(op), op->getLoc());
    Val result = b.wrap(op->getResult(0));
    Val low = b.wrap(lowHalfOf(op->getOperand(0), known));
    result.get().replaceAllUsesWith(
        (low.type() == result.type() ? low : convertBy("trunci", low, result.elementType())).get());
  }
}

} // namespace castnn

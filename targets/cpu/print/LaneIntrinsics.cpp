// The CPU printer's intrinsics for masks, gathers, 64-bit lanes and comparisons of integers.
// `legalizeVectors` has left only the operations that the targets' headers define.
#include "targets/cpu/print/CpuPrinter.h"

#include "compiler/generate/LaneOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::arith;

namespace castnn {

using Intrinsic = std::optional<Expression>;

constexpr StringLiteral narrowsMask = "vm_from_64bit";

Expression maskOfComparison(const Expression &comparison, Type compared) {
  return bitsOfLane(compared) == 64 ? call(narrowsMask, comparison) : comparison;
}

/// A comparison of 64-bit lanes gives such a mask in the first place.
static Expression maskOf64BitLanes(const Expression &mask) {
  StringRef text = mask.text;
  return text.consume_front(narrowsMask) ? Expression{text.drop_front().drop_back().str()}
                                         : call("vl_mask", mask);
}

Intrinsic CpuPrinter::laneConversion(Operation *op) {
  Type from = getElementTypeOrSelf(op->getOperand(0));
  Type type = op->getResult(0).getType();
  unsigned fromBits = bitsOfLane(from);
  unsigned toBits = bitsOfLane(type);
  bool isInteger = from.isIntOrIndex() && getElementTypeOrSelf(type).isIntOrIndex();
  auto applied = [&](const Twine &name) {
    return vectorCall(type, name, expressionOf(op->getOperand(0)));
  };
  // Some types differ only in the IR.
  if (fromBits == toBits && (isInteger || (isa<BitcastOp>(op) && toBits == 16)))
    return expressionOf(op->getOperand(0));
  if (isa<BitcastOp>(op))
    return std::nullopt;
  if (fromBits == 64 || toBits == 64)
    return applied(Twine(from.isIntOrIndex() ? "from_int" : "from_f") + Twine(fromBits));
  if (isInteger && fromBits == 1)
    return applied("mask");
  if (isInteger && (fromBits == 16 || toBits == 16))
    return applied(toBits == 16 ? "truncate" : "widen_uint16");
  return std::nullopt;
}

Intrinsic CpuPrinter::laneVectors(Operation *op) {
  auto isGroups = [](Type type) {
    return isa<VectorType>(type) && cast<VectorType>(type).getRank() != 1;
  };
  if (op->getNumResults() != 1 || isGroups(op->getResult(0).getType()) ||
      llvm::any_of(op->getOperandTypes(), isGroups))
    return std::nullopt;
  Type type = op->getResult(0).getType();
  bool isWide = bitsOfLane(type) == 64;
  auto applied = [&](StringRef name) {
    return vectorCall(op->getOperand(0).getType(), name, expressionsOf(op->getOperands()));
  };
  auto ifWide = [&](StringRef name) { return isWide ? applied(name) : Intrinsic(); };
  return llvm::TypeSwitch<Operation *, Intrinsic>(op)
      .Case([&](vector::GatherOp gather) {
        return vectorCall(type, "gather",
                          {addressOf(gather.getBase(), gather.getOffsets()[0]),
                           expressionOf(gather.getIndices())});
      })
      .Case([&](vector::ReductionOp lanes) {
        return type.isInteger(1) ? call("vm_any", expressionOf(lanes.getVector())) : Intrinsic();
      })
      .Case([&](CmpIOp compare) {
        SmallVector<Expression> operands = expressionsOf(op->getOperands());
        if (compare.getPredicate() == CmpIPredicate::sgt)
          std::swap(operands[0], operands[1]);
        Type compared = compare.getLhs().getType();
        StringRef name = compare.getPredicate() == CmpIPredicate::eq ? "eq" : "lt";
        return maskOfComparison(vectorCall(compared, name, operands), compared);
      })
      .Case([&](SelectOp) -> Intrinsic {
        if (!isWide)
          return std::nullopt;
        SmallVector<Expression> operands = expressionsOf(op->getOperands());
        operands[0] = maskOf64BitLanes(operands[0]);
        return vectorCall(type, "select", operands);
      })
      .Case([&](AndIOp) { return applied("and"); })
      .Case([&](ShRUIOp) { return applied("shr_unsigned"); })
      .Case<AddIOp, SubIOp, MulIOp, MaxSIOp, MinSIOp>(
          [&](auto) { return ifWide(op->getName().stripDialect().take_front(3)); })
      .Case([&](CastOpInterface) { return laneConversion(op); })
      .Default(std::nullopt);
}

} // namespace castnn

#include "targets/cpu/select/TypedGemms.h"

#include "compiler/constants/CompressedData.h"
#include "compiler/memory/OperandStrides.h"
#include "compiler/memory/Placement.h"
#include "compiler/select/Shapes.h"
#include "compiler/support/Errors.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn::cpu {

using enum TypedGemmSchedule::Panels;

std::optional<TypedGemmShape> typedGemmOf(Operation *op) {
  auto matmul = dyn_cast<MatMulOp>(op);
  if (!matmul || hasEmptyOperand(op) || compressedAttrOf(matmul.getRhs()))
    return std::nullopt;
  Type type = cast<ProducerOp>(op).getComputedType();
  auto holdsType = [&](Value operand) { return typeOf(operand).getElementType() == type; };
  if (!(type.isF64() || type.isInteger(32) || type.isInteger(64)) ||
      !llvm::all_of(op->getOperands(), holdsType))
    return std::nullopt;
  Value rhs = matmul.getRhs();
  ArrayRef<int64_t> result = matmul.getType().getShape();
  // If its strides are not plain, planning will make it a dense copy.
  std::optional<Shape> strides = stridesThroughViews(rhs, storedStrides(rootOf(rhs)));
  return TypedGemmShape{.batch = product(result.drop_back(2)),
                        .rows = result.end()[-2],
                        .depth = shapeOf(matmul.getLhs()).back(),
                        .columns = result.back(),
                        .elementBytes = elementBytes(type),
                        .isFloat = type.isF64(),
                        .hasConstantRhs = isConstantTensor(rhs),
                        .hasContiguousRhs = !strides || strides->back() == 1};
}

TypedGemmAttr toAttr(MLIRContext *context, const TypedGemmSchedule &schedule) {
  return TypedGemmAttr::get(context, schedule.tileRows, schedule.stripWidth, schedule.blockRows,
                            schedule.blockStrips, schedule.blockDepth, schedule.panels == Stored,
                            schedule.panels == InPlace);
}

llvm::Expected<TypedGemmSchedule> readTypedGemm(Operation *op, TypedGemmAttr attr,
                                                const InstructionSet &isa) {
  std::optional<TypedGemmShape> shape = typedGemmOf(op);
  if (!shape)
    return makeError("the operands are not float64, int32 or int64");
  int64_t width = attr.getStripWidth();
  if (width % isa.lanes != 0)
    return makeError("strip_width must be a multiple of {0}, the lanes of a vector", isa.lanes);
  if (int64_t needed = attr.getTileRows() * (width / isa.lanes) * shape->registersPerVector();
      needed > isa.registers)
    return makeError("a tile of {0} x {1} needs {2} vector registers, and the target has {3}",
                     attr.getTileRows(), width, needed, isa.registers);
  if (attr.getBlockRows() > roundUp(shape->rows, attr.getTileRows()) ||
      attr.getBlockStrips() > ceilDiv(shape->columns, width) || attr.getBlockDepth() > shape->depth)
    return makeError("a block must be no larger than the matrices");
  if (attr.getStored() && !shape->hasConstantRhs)
    return makeError("only a constant can be stored in panels");
  return TypedGemmSchedule{
      attr.getTileRows(),   width,
      attr.getBlockRows(),  attr.getBlockStrips(),
      attr.getBlockDepth(), attr.getStored() ? Stored : attr.getInPlace() ? InPlace : PackedByTask};
}

} // namespace castnn::cpu

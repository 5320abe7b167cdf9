// The kernel dialect's registration, verifiers and folders.
#include "dialects/kernel/KernelOps.h"

#include "dialects/kernel/DerivedWeights.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Matchers.h"

#include "dialects/kernel/KernelDialect.cpp.inc"
#include "dialects/kernel/KernelEnums.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/kernel/KernelOps.cpp.inc"

using namespace mlir;

namespace castnn::kernel {

void KernelDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dialects/kernel/KernelOps.cpp.inc"
      >();
}

LogicalResult KernelDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  if (attribute.getName() == derivedBytesAttrName && isa<WeightsOp>(op)) {
    auto bytes = dyn_cast<IntegerAttr>(attribute.getValue());
    if (!bytes || !bytes.getType().isSignlessInteger(64) || bytes.getInt() <= 0)
      return op->emitOpError("needs a positive i64 for ") << derivedBytesAttrName;
    return success();
  }
  if (attribute.getName() != nonPositiveAttrName || !isa<math::ExpOp>(op))
    return op->emitOpError("cannot have the attribute ") << attribute.getName().getValue();
  return success();
}

LogicalResult KernelDialect::verifyRegionArgAttribute(Operation *op, unsigned, unsigned,
                                                      NamedAttribute attribute) {
  if (attribute.getName() != readOnlyAttrName)
    return op->emitOpError("cannot give an argument the attribute ")
           << attribute.getName().getValue();
  return success();
}

LogicalResult LaunchOp::verify() {
  if (getGrid().empty() || any_of(getGrid(), [](int64_t size) { return size <= 0; }))
    return emitOpError("needs a grid with work in it");
  if (getSizes() && getSizesAttr().getValues().size() != getGrid().size())
    return emitOpError("needs sizes of its grid's rank");
  if (getGroup().empty())
    return success();
  if (getGroup().size() != getGrid().size())
    return emitOpError("needs a group of its grid's rank");
  for (auto [items, group] : zip(getGrid(), getGroup()))
    if (group <= 0 || items % group != 0)
      return emitOpError("needs a grid of whole groups");
  return success();
}

OpFoldResult OffsetOp::fold(FoldAdaptor) {
  return matchPattern(getElements(), m_Zero()) ? getBase() : OpFoldResult();
}

} // namespace castnn::kernel

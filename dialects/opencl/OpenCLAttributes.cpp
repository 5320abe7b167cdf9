// Registers the opencl dialect, and verifies what its attributes can show by themselves.
#include "dialects/opencl/OpenCLAttributes.h"

#include "dialects/opencl/PackOps.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/opencl/OpenCLDialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/opencl/OpenCLAttributes.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/opencl/PackOps.cpp.inc"

using namespace mlir;
using namespace castnn::graph;

namespace castnn::opencl {

void OpenCLDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/opencl/OpenCLAttributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/opencl/PackOps.cpp.inc"
      >();
}

LogicalResult GemmAttr::verify(ErrorEmitter emitError, int64_t rows, int64_t columns, int64_t depth,
                               int64_t itemRows, int64_t itemColumns, int64_t slices, Staging, bool,
                               int64_t splits, bool, MmaAttr, MmaAttr) {
  return verifyCounts(emitError, {rows, columns, depth, itemRows, itemColumns, slices, splits});
}

bool GemmAttr::suits(Operation *op) const {
  return llvm::is_contained({Algorithm::Direct, Algorithm::WinogradF2x3, Algorithm::WinogradF4x3},
                            algorithmOf(op));
}

bool PrologueAttr::suits(Operation *op) const { return isa<DepthFirstOp>(op); }

LogicalResult BlockGemmAttr::verify(ErrorEmitter emitError, int64_t rows, int64_t columns,
                                    int64_t itemRows, int64_t slices, int64_t splits, bool) {
  return verifyCounts(emitError, {rows, columns, itemRows, slices, splits});
}

bool BlockGemmAttr::suits(Operation *op) const { return algorithmOf(op) == Algorithm::Direct; }

LogicalResult WindowAttr::verify(ErrorEmitter emitError, int64_t run, bool, bool) {
  return verifyCounts(emitError, run);
}

bool WindowAttr::suits(Operation *op) const {
  return llvm::is_contained({Algorithm::Depthwise, Algorithm::Window}, algorithmOf(op));
}

LogicalResult RowsAttr::verify(ErrorEmitter emitError, int64_t members, int64_t teams) {
  if (!llvm::isPowerOf2_64(members) || !llvm::isPowerOf2_64(teams))
    return emitError() << "members and teams must be powers of two";
  if (members == 1 && teams > 1)
    return emitError() << "with one member, work-items are independent and teams must be 1";
  return verifyCounts(emitError, {members, teams});
}

bool RowsAttr::suits(Operation *op) const { return algorithmOf(op) == Algorithm::WorkGroup; }

LogicalResult AttentionAttr::verify(ErrorEmitter emitError, int64_t members, int64_t teams,
                                    int64_t rows, int64_t parts, MmaAttentionAttr) {
  return verifyCounts(emitError, {members, teams, rows, parts});
}

bool AttentionAttr::suits(Operation *op) const { return algorithmOf(op) == Algorithm::Attention; }

LogicalResult DecodingAttr::verify(ErrorEmitter emitError, int64_t members, int64_t teams,
                                   int64_t rows, int64_t partKeys, int64_t parts) {
  return verifyCounts(emitError, {members, teams, rows, partKeys, parts});
}

bool DecodingAttr::suits(Operation *op) const { return algorithmOf(op) == Algorithm::Attention; }

} // namespace castnn::opencl

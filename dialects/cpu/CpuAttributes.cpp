// Registers the cpu dialect, and verifies what its attributes can show by themselves.
#include "dialects/cpu/CpuAttributes.h"

#include "dialects/cpu/AmxOps.h"
#include "dialects/graph/Planar.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/cpu/CpuDialect.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/cpu/CpuAttributes.cpp.inc"
#define GET_OP_CLASSES
#include "dialects/cpu/AmxOps.cpp.inc"

using namespace mlir;
using namespace castnn::graph;

namespace castnn::cpu {

void CpuDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/cpu/CpuAttributes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialects/cpu/AmxOps.cpp.inc"
      >();
}

LogicalResult GemmAttr::verify(ErrorEmitter emitError, StringRef, int64_t tileRows,
                               int64_t stripWidth, int64_t panelWidth, int64_t blockStrips,
                               int64_t blockDepth, int64_t lineTasks, int64_t tileTasks,
                               int64_t columnTasks, bool, bool, bool, bool) {
  if (failed(verifyCounts(emitError, {tileRows, stripWidth, panelWidth, blockStrips, blockDepth,
                                      lineTasks, tileTasks, columnTasks})))
    return failure();
  if (stripWidth % panelWidth != 0)
    return emitError() << "strip_width must be a multiple of panel_width";
  return success();
}

static bool isInt8Pointwise(Operation *op) {
  return zeroPointOf(op) && algorithmOf(op) == Algorithm::Pointwise;
}

bool GemmAttr::suits(Operation *op) const {
  return algorithmOf(op) == Algorithm::Tiled || isInt8Pointwise(op);
}

LogicalResult UnpackedGemmAttr::verify(ErrorEmitter emitError, bool, int64_t tileRows,
                                       int64_t stripWidth, int64_t blockWidth, int64_t blockDepth,
                                       int64_t depthParts, bool) {
  if (failed(verifyCounts(emitError, {tileRows, stripWidth, blockWidth, blockDepth, depthParts})))
    return failure();
  if (blockWidth % stripWidth != 0)
    return emitError() << "block_width must be a multiple of strip_width";
  return success();
}

bool UnpackedGemmAttr::suits(Operation *op) const {
  return algorithmOf(op) == Algorithm::Tiled && !zeroPointOf(op);
}

LogicalResult BlockGemmAttr::verify(ErrorEmitter emitError, int64_t tileRows, int64_t stripWidth,
                                    int64_t panelWidth, int64_t blockRows, int64_t columnTasks) {
  if (failed(verifyCounts(emitError, {tileRows, stripWidth, panelWidth, blockRows, columnTasks})))
    return failure();
  if (panelWidth % stripWidth != 0 || blockRows % tileRows != 0)
    return emitError() << "a panel must hold whole strips, and block_rows whole tiles";
  return success();
}

bool BlockGemmAttr::suits(Operation *op) const {
  return algorithmOf(op) == Algorithm::Tiled && !zeroPointOf(op);
}

LogicalResult TypedGemmAttr::verify(ErrorEmitter emitError, int64_t tileRows, int64_t stripWidth,
                                    int64_t blockRows, int64_t blockStrips, int64_t blockDepth,
                                    bool stored, bool inPlace) {
  if (failed(verifyCounts(emitError, {tileRows, stripWidth, blockRows, blockStrips, blockDepth})))
    return failure();
  if (blockRows % tileRows != 0 || (stored && inPlace))
    return emitError() << "block_rows must hold whole tiles, and stored rules out in_place";
  return success();
}

bool TypedGemmAttr::suits(Operation *op) const { return algorithmOf(op) == Algorithm::Tiled; }

LogicalResult ImplicitGemmAttr::verify(ErrorEmitter emitError, int64_t rowDims, GemmAttr) {
  return verifyCounts(emitError, rowDims);
}

bool ImplicitGemmAttr::suits(Operation *op) const {
  return isa<ConvOp>(op) && !isInt8Pointwise(op) && !isPlanar(op) &&
         llvm::is_contained({Algorithm::Direct, Algorithm::Pointwise}, algorithmOf(op));
}

LogicalResult AmxGemmAttr::verify(ErrorEmitter emitError, int64_t blockStrips, int64_t rowParts,
                                  int64_t columnParts, int64_t tasks, bool, bool) {
  return verifyCounts(emitError, {blockStrips, rowParts, columnParts, tasks});
}

bool AmxGemmAttr::suits(Operation *op) const {
  return llvm::is_contained({Algorithm::Tiled, Algorithm::Direct, Algorithm::Pointwise},
                            algorithmOf(op));
}

LogicalResult AmxAttentionAttr::verify(ErrorEmitter emitError, int64_t runs, int64_t tasks) {
  return verifyCounts(emitError, {runs, tasks});
}

bool AmxAttentionAttr::suits(Operation *op) const {
  return algorithmOf(op) == Algorithm::Attention;
}

LogicalResult WinogradAttr::verify(ErrorEmitter emitError, WinogradFilter filter, bool sharesPoints,
                                   bool byRows, GemmAttr gemm) {
  if (byRows && filter != WinogradFilter::ByBlocks)
    return emitError() << "by_rows needs a filter that is transformed by_blocks";
  bool isShared = filter == WinogradFilter::Stored || filter == WinogradFilter::OncePerRun;
  if (sharesPoints && (!isShared || gemm.getColumnTasks() > 1))
    return emitError()
           << "shares_points needs a filter that is stored or transformed once_per_run, "
              "and one column task";
  return success();
}

bool WinogradAttr::suits(Operation *op) const {
  return isWinograd(algorithmOf(op)) && !zeroPointOf(op);
}

LogicalResult Int8WinogradAttr::verify(ErrorEmitter emitError, int64_t patchRows, int64_t tileRows,
                                       int64_t panelWidth, int64_t columnTasks) {
  return verifyCounts(emitError, {patchRows, tileRows, panelWidth, columnTasks});
}

bool Int8WinogradAttr::suits(Operation *op) const {
  return algorithmOf(op) == Algorithm::WinogradF4x3 && zeroPointOf(op);
}

LogicalResult WindowAttr::verify(ErrorEmitter emitError, int64_t stripWidth, int64_t tasks) {
  return verifyCounts(emitError, {stripWidth, tasks});
}

bool WindowAttr::suits(Operation *op) const {
  return isSlidingWindow(algorithmOf(op)) && !isPlanar(op);
}

LogicalResult PlanarAttr::verify(ErrorEmitter emitError, int64_t tileChannels, int64_t tileVectors,
                                 int64_t blockLines, int64_t blockVectors, int64_t blockInputs,
                                 int64_t blockOutputs, int64_t tasks, bool, bool) {
  return verifyCounts(emitError, {tileChannels, tileVectors, blockLines, blockVectors, blockInputs,
                                  blockOutputs, tasks});
}

bool PlanarAttr::suits(Operation *op) const { return isPlanar(op); }

LogicalResult TapGemmsAttr::verify(ErrorEmitter emitError, GemmAttr gemm) {
  if (gemm.getTileTasks() > 1)
    return emitError() << "a task takes whole lines, so tile_tasks must be 1";
  return success();
}

bool TapGemmsAttr::suits(Operation *op) const {
  return algorithmOf(op) == Algorithm::Direct && !zeroPointOf(op) && !isPlanar(op);
}

LogicalResult AttentionAttr::verify(ErrorEmitter emitError, bool, int64_t blockKeys,
                                    int64_t tileRows, int64_t panelWidth, int64_t runs,
                                    int64_t tasks) {
  return verifyCounts(emitError, {blockKeys, tileRows, panelWidth, runs, tasks});
}

bool AttentionAttr::suits(Operation *op) const { return algorithmOf(op) == Algorithm::Attention; }

/// To be read in place, each key and value must be contiguous. Keys are columns.
bool AttentionAttr::acceptsStrides(unsigned operand, ArrayRef<int64_t> strides) const {
  bool isKeyOrValue = operand == 1 || operand == 2;
  return getPacks() || !isKeyOrValue || strides.drop_back(operand == 1 ? 1 : 0).back() == 1;
}

LogicalResult DepthFirstAttr::verify(ErrorEmitter emitError, FusionOrder, int64_t tasks) {
  return verifyCounts(emitError, tasks);
}

bool DepthFirstAttr::suits(Operation *op) const { return isa<DepthFirstOp>(op); }

} // namespace castnn::cpu

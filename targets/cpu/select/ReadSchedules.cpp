#include "targets/cpu/select/ReadSchedules.h"

#include "compiler/constants/CompressedData.h"
#include "compiler/select/AttentionSelection.h"
#include "compiler/select/Shapes.h"
#include "compiler/support/Errors.h"
#include "targets/cpu/generate/attention/KeyHead.h"
#include "targets/cpu/schedule/ConvSelection.h"
#include "targets/cpu/schedule/TapSchedule.h"
#include "targets/cpu/select/GemmInstructions.h"
#include "targets/cpu/select/WriteSchedules.h"

using namespace mlir;
using namespace castnn::graph;
using llvm::Error;
using llvm::Expected;

namespace castnn::cpu {

static Error checkAtMost(StringRef field, int64_t value, int64_t most) {
  return value <= most ? Error::success() : makeError("{0} may be at most {1} here", field, most);
}

static Error checkEquals(StringRef field, int64_t value, int64_t needed) {
  return value == needed ? Error::success() : makeError("{0} must be {1} here", field, needed);
}

Error ScheduleReader::checkTile(int64_t rows, int64_t width, int64_t panelWidth) const {
  if (panelWidth % isa.lanes != 0)
    return makeError("panel_width must be a multiple of {0}, the lanes of a vector", isa.lanes);
  if (int64_t accumulators = rows * (width / isa.lanes); accumulators > isa.registers)
    return makeError("a tile of {0} x {1} needs {2} vector registers, and the target has {3}", rows,
                     width, accumulators, isa.registers);
  return Error::success();
}

Expected<GemmInstruction> ScheduleReader::instructionOf(GemmAttr attr) const {
  SmallVector<StringRef> names;
  for (const GemmInstruction &instruction : instructionsFor(op, isa)) {
    if (instruction.name == attr.getInstruction())
      return instruction;
    names.push_back(instruction.name);
  }
  return makeError("instruction must be {0} here", llvm::join(names, " or "));
}

Expected<GemmSchedule> ScheduleReader::readGemm(GemmAttr attr, const GemmShape &shape) const {
  GemmSchedule gemm{.shape = shape,
                    .instruction = TRY(instructionOf(attr)),
                    .panelWidth = attr.getPanelWidth(),
                    .stripWidth = attr.getStripWidth(),
                    .tiling = {shape.rows, attr.getTileRows(), shape.sizes().rows},
                    .stripsPerBlock = attr.getBlockStrips(),
                    .maxBlockDepth = attr.getBlockDepth(),
                    .prefetches = attr.getPrefetches(),
                    .streams = attr.getStreams(),
                    .lineTasks = attr.getLineTasks(),
                    .tileTasks = attr.getTileTasks(),
                    .columnTasks = attr.getColumnTasks(),
                    .keepsColumns = attr.getKeepsColumns()};
  TRY(checkTile(gemm.tiling.height, gemm.stripWidth, gemm.panelWidth));
  TRY(checkAtMost("block_strips", gemm.stripsPerBlock, gemm.strips()));
  TRY(checkAtMost("line_tasks", gemm.lineTasks, shape.lines));
  TRY(checkAtMost("tile_tasks", gemm.tileTasks, gemm.tiling.tiles));
  TRY(checkAtMost("column_tasks", gemm.columnTasks, gemm.blocks()));
  if (attr.getUsesExtension()) {
    const GemmInstruction *extension = extensionFor(op, gemm, gemm.instruction, isa);
    if (!extension)
      return makeError("uses_extension needs an optional instruction for such operands");
    gemm.extension = *extension;
  }
  // A lone tile has nothing to share a block with, and may widen its weights as it goes.
  if (gemm.tiling.tiles * shape.lines == 1 && gemm.maxBlockDepth < shape.depth)
    return makeError("with one tile, block_depth must be the whole depth of {0}", shape.depth);
  return gemm;
}

Expected<GemmSchedule> ScheduleReader::read(GemmAttr attr) const {
  GemmShape shape = rowGemmOf(op);
  int64_t group = TRY(instructionOf(attr)).depth;
  shape.groupDepth(group);
  shape.widensWeights = !zeroPointOf(op) && group == 1 && compressedAttrOf(op->getOperand(1));
  shape.weightBytes = zeroPointOf(op) ? group : floatBytes;
  return readGemm(attr, shape);
}

Expected<UnpackedGemmSchedule> ScheduleReader::read(UnpackedGemmAttr attr) const {
  GemmShape shape = rowGemmOf(op);
  if (!canStayUnpacked(op))
    return makeError("unpacked_gemm needs fp32 operands that the run gives, with fixed rows and "
                     "depth");
  UnpackedGemmSchedule gemm{.shape = shape,
                            .dots = attr.getDots(),
                            .tiling = {shape.rows, attr.getTileRows()},
                            .stripWidth = attr.getStripWidth(),
                            .blockWidth = attr.getBlockWidth(),
                            .blockDepth = attr.getBlockDepth(),
                            .depthParts = attr.getDepthParts(),
                            .keepsRows = attr.getKeepsRows()};
  if (gemm.blockWidth % isa.lanes != 0 ||
      (gemm.dots ? gemm.blockDepth : gemm.stripWidth) % isa.lanes != 0)
    return makeError("block_width and {0} must be multiples of {1}, the lanes of a vector",
                     gemm.dots ? "block_depth" : "strip_width", isa.lanes);
  TRY(checkTile(gemm.tiling.height, gemm.stripWidth * (gemm.dots ? isa.lanes : 1), isa.lanes));
  TRY(checkAtMost("block_width", gemm.blockWidth,
                  roundUp(shape.columns, gemm.stripWidth * isa.lanes)));
  TRY(checkAtMost("depth_parts", gemm.depthParts, gemm.passes()));
  return gemm;
}

Expected<BlockGemmSchedule> ScheduleReader::read(BlockGemmAttr attr) const {
  std::optional<BlockGemmShape> shape = blockGemmOf(op);
  if (!shape)
    return makeError("block_gemm needs packed weights with int8_activations, in blocks of {0} x n",
                     leastChunkDepth);
  BlockGemmSchedule gemm{.shape = *shape,
                         .tileRows = attr.getTileRows(),
                         .stripWidth = attr.getStripWidth(),
                         .panelWidth = attr.getPanelWidth(),
                         .blockRows = attr.getBlockRows(),
                         .columnTasks = attr.getColumnTasks()};
  if (gemm.stripWidth % isa.lanes != 0)
    return makeError("strip_width must be a multiple of {0}, the lanes of a vector", isa.lanes);
  TRY(checkTile(gemm.tileRows, gemm.stripWidth, gemm.panelWidth));
  TRY(checkTile(1, gemm.panelWidth, gemm.panelWidth));
  TRY(checkAtMost("block_rows", gemm.blockRows, roundUp(shape->rows, gemm.tileRows)));
  TRY(checkAtMost("column_tasks", gemm.columnTasks, gemm.panels()));
  return gemm;
}

Expected<DirectSchedule> ScheduleReader::read(ImplicitGemmAttr attr) const {
  ConvShape shape = convShapeOf(cast<ConvOp>(op));
  std::optional<GroupedDepth> grouped;
  if (zeroPointOf(op))
    grouped = int8WindowDepth(shape, TRY(instructionOf(attr.getGemm())).depth);
  bool isStaged = shape.readsPadding() || grouped;
  size_t innerDims = innerDimsOf(shape, isStaged);
  DirectSchedule direct{.outerDims = shape.dims.size() + 1 - innerDims,
                        .rowDims = static_cast<size_t>(attr.getRowDims())};
  if (direct.rowDims != 1 && direct.rowDims != innerDims)
    return makeError("row_dims must be 1 or {0} here", innerDims);
  direct.gemm = TRY(readGemm(attr.getGemm(),
                             implicitGemmShape(shape, direct.outerDims, direct.rowDims, grouped)));
  if (isStaged)
    direct.slab = slabOf(shape, direct);
  return direct;
}

Expected<GemmSchedule> ScheduleReader::read(TapGemmsAttr attr) const {
  ConvShape shape = convShapeOf(cast<ConvOp>(op));
  if (std::optional<std::string> reason = whyNotByTaps(shape))
    return makeError("tap_gemms does not apply: {0}", *reason);
  return readGemm(attr.getGemm(), tapGemmShape(shape));
}

Expected<WinogradSchedule> ScheduleReader::read(WinogradAttr attr) const {
  ConvShape shape = convShapeOf(cast<ConvOp>(op));
  if (shape.hasCompressedFilter && attr.getFilter() == WinogradFilter::Stored)
    return makeError("a compressed filter cannot be stored transformed");
  WinogradSchedule schedule(shape, winogradVariantOf(algorithmOf(op)));
  schedule.filter = attr.getFilter();
  schedule.sharesPoints = attr.getSharesPoints();
  schedule.byRows = attr.getByRows();
  if (schedule.filter != WinogradFilter::ByBlocks) {
    schedule.gemm = TRY(readGemm(attr.getGemm(), schedule.gemm.shape));
    return schedule;
  }
  // The GEMM takes the depth of one pass, in one block.
  GemmShape whole = schedule.gemm.shape;
  schedule.gemm.maxBlockDepth = attr.getGemm().getBlockDepth();
  if (schedule.passesPerPiece() > 1 && schedule.passDepth() % isa.lanes != 0)
    return makeError("block_depth must be all {0} channels, or a multiple of {1}",
                     shape.inputChannels, isa.lanes);
  schedule.gemm = TRY(readGemm(attr.getGemm(), schedule.passGemm().shape));
  schedule.gemm.shape = whole;
  return schedule;
}

Expected<Int8WinogradSchedule> ScheduleReader::read(Int8WinogradAttr attr) const {
  ConvShape shape = convShapeOf(cast<ConvOp>(op));
  TRY(checkAtMost("patch_rows", attr.getPatchRows(),
                  ceilDiv(shape.dims[0].output, Int8WinogradSchedule::tile)));
  Int8WinogradSchedule schedule(shape, attr.getPatchRows(), attr.getTileRows(),
                                attr.getPanelWidth());
  schedule.columnTasks = attr.getColumnTasks();
  TRY(checkTile(schedule.tiling.height, schedule.panelWidth, schedule.panelWidth));
  TRY(checkAtMost("column_tasks", schedule.columnTasks,
                  ceilDiv(shape.outputChannels, schedule.panelWidth)));
  return schedule;
}

Expected<WindowSchedule> ScheduleReader::read(WindowAttr attr) const {
  ConvShape shape = windowShapeOf(cast<ProducerOp>(op));
  TRY(checkAtMost("strip_width", attr.getStripWidth(),
                  std::min(shape.dims.back().output, isa.registers)));
  TRY(checkAtMost("tasks", attr.getTasks(), shape.lines()));
  WindowSchedule schedule = windowInStrips(shape, attr.getStripWidth());
  schedule.tasks = attr.getTasks();
  return schedule;
}

Expected<AttentionSchedule> ScheduleReader::read(AttentionAttr attr) const {
  auto attention = cast<AttentionOp>(op);
  AttentionShape shape = groupedShapeOf(attention);
  AttentionSchedule schedule{.packs = attr.getPacks(),
                             .keysPerBlock = attr.getBlockKeys(),
                             .tiling = {shape.queries, attr.getTileRows(), liveRowsOf(attention)},
                             .panelWidth = attr.getPanelWidth(),
                             .runs = attr.getRuns(),
                             .tasks = attr.getTasks()};
  TRY(checkTile(schedule.tiling.height, schedule.panelWidth, schedule.panelWidth));
  TRY(checkAtMost("block_keys", schedule.keysPerBlock, shape.keys));
  int64_t unit = schedule.packs ? schedule.panelWidth : isa.lanes;
  if (schedule.keysPerBlock < shape.keys && schedule.keysPerBlock % unit != 0)
    return makeError("block_keys must be all {0} keys, or a multiple of {1}", shape.keys, unit);
  TRY(checkAtMost("runs", schedule.runs,
                  schedule.packs ? schedule.tiling.tiles : shape.keys / schedule.keysPerBlock));
  TRY(checkAtMost("tasks", schedule.tasks, attentionShapeOf(attention).heads * schedule.runs));
  return schedule;
}

/// The group shares out the work, a line or a block of channels at a time.
Expected<DirectSchedule> ScheduleReader::readFused(FusionOrder order) const {
  auto attr = dyn_cast_if_present<ImplicitGemmAttr>(scheduleOf(op));
  if (!attr)
    return makeError("each convolution of a fused group needs its schedule");
  ConvShape shape = convShapeOf(cast<ConvOp>(op));
  DirectSchedule direct{.outerDims = 1, .rowDims = order == FusionOrder::Lines ? 1U : 2U};
  TRY(checkEquals("row_dims", attr.getRowDims(), static_cast<int64_t>(direct.rowDims)));
  direct.gemm = TRY(readGemm(attr.getGemm(), implicitGemmShape(shape, 1, direct.rowDims)));
  TRY(checkEquals("line_tasks", direct.gemm.lineTasks, direct.gemm.shape.lines));
  TRY(checkEquals("tile_tasks", direct.gemm.tileTasks, 1));
  TRY(checkEquals("column_tasks", direct.gemm.columnTasks, 1));
  if (shape.readsPadding())
    direct.slab = slabOf(shape, direct);
  return direct;
}

Expected<WindowSchedule> ScheduleReader::readFusedWindow() const {
  auto attr = dyn_cast_if_present<WindowAttr>(scheduleOf(op));
  if (!attr)
    return makeError("each window of a fused group needs its schedule");
  TRY(checkEquals("tasks", attr.getTasks(), 1));
  return read(attr);
}

Expected<DepthFirstSchedule> ScheduleReader::read(DepthFirstAttr attr, FusedLayers layers) const {
  DepthFirstShape shape = layers.shape();
  if (attr.getOrder() == FusionOrder::Channels && !canGoByChannels(shape))
    return makeError("order must be lines, unless a pointwise head and the window are all");
  DepthFirstSchedule schedule{.order = attr.getOrder(), .tasks = attr.getTasks()};
  auto readerOf = [&](Operation *layer) { return ScheduleReader(layer, isa); };
  schedule.window = TRY(errorAt("the window", readerOf(layers.window).readFusedWindow()));
  if (layers.pool)
    schedule.pool = TRY(errorAt("the pool", readerOf(layers.pool).readFusedWindow()));
  if (layers.head)
    schedule.head = TRY(errorAt("the head", readerOf(layers.head).readFused(schedule.order)));
  if (layers.tail)
    schedule.tail = TRY(errorAt("the tail", readerOf(layers.tail).readFused(schedule.order)));
  schedule.deriveBlocks(shape, isa);
  if (!hasValidBlocks(schedule, shape))
    return makeError(
        "the head's blocks must hold whole groups of the window, and here all of them");
  TRY(checkAtMost("tasks", schedule.tasks, schedule.items(shape)));
  return schedule;
}

} // namespace castnn::cpu

#include "targets/cpu/GenerateOp.h"

#include "compiler/select/Selection.h"
#include "compiler/support/Errors.h"
#include "targets/cpu/generate/Kernels.h"
#include "targets/cpu/generate/conv/PlanarKernel.h"
#include "targets/cpu/generate/conv/TapKernel.h"
#include "targets/cpu/generate/gemm/TypedGemmKernel.h"
#include "targets/cpu/generate/gemm/UnpackedGemmKernel.h"
#include "targets/cpu/generate/int8/BlockGemmKernel.h"
#include "targets/cpu/generate/int8/Int8Kernels.h"
#include "targets/cpu/generate/trees/TreeKernel.h"
#include "targets/cpu/select/AmxSelection.h"
#include "targets/cpu/select/CpuSelection.h"
#include "targets/cpu/select/DepthFirstFusion.h"
#include "targets/cpu/select/PlanarLayout.h"
#include "targets/cpu/select/ReadSchedules.h"
#include "targets/cpu/select/TypedGemms.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace castnn::graph;
using llvm::Error;

namespace castnn::cpu {

/// False if `op` is of a kind that has schedules.
static bool generateUnscheduled(Operation *op, const InstructionSet &isa, PlanBuilder &plan) {
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](MapOp map) { generateMap(map, isa, plan); })
      .Case([&](ReduceOp reduce) { generateReduce(reduce, isa, plan); })
      .Case([&](RoutineOp routine) { generateRoutine(routine, isa, plan); })
      .Case([&](SoftmaxOp softmax) { generateSoftmax(softmax, isa, plan); })
      .Case([&](NormOp norm) { generateNorm(norm, isa, plan); })
      .Case([&](TreesOp trees) { generateTrees(trees, isa, plan); });
  return llvm::isa<MapOp, ReduceOp, RoutineOp, SoftmaxOp, NormOp, TreesOp>(op);
}

static Error generateScheduled(Operation *op, const InstructionSet &isa, PlanBuilder &plan) {
  ScheduleReader reader(op, isa);
  Attribute schedule = scheduleOf(op);
  auto conv = dyn_cast<ConvOp>(op);
  bool isInt8 = zeroPointOf(op) != nullptr;
  if (auto typed = dyn_cast_if_present<TypedGemmAttr>(schedule)) {
    TypedGemmSchedule checked = TRY(readTypedGemm(op, typed, isa));
    generateTypedGemm(cast<MatMulOp>(op), checked, isa, plan);
  } else if (typedGemmOf(op)) {
    return makeError("these operands need a #cpu.typed_gemm");
  } else if (auto gemm = dyn_cast_if_present<GemmAttr>(schedule)) {
    if (conv)
      generateInt8Pointwise(conv, TRY(reader.read(gemm)), isa, plan);
    else
      (isInt8 ? generateInt8MatMul : generateMatMul)(cast<MatMulOp>(op), TRY(reader.read(gemm)),
                                                     isa, plan);
  } else if (auto unpacked = dyn_cast_if_present<UnpackedGemmAttr>(schedule)) {
    generateUnpackedGemm(cast<MatMulOp>(op), TRY(reader.read(unpacked)), isa, plan);
  } else if (auto blocks = dyn_cast_if_present<BlockGemmAttr>(schedule)) {
    BlockGemmSchedule checked = TRY(reader.read(blocks));
    generateBlockGemm(cast<MatMulOp>(op), checked, isa, plan);
  } else if (runsOnAmx(op)) {
    return generateOnAmx(op, isa, plan);
  } else if (auto direct = dyn_cast_if_present<ImplicitGemmAttr>(schedule)) {
    (isInt8 ? generateInt8DirectConv : generateDirectConv)(conv, TRY(reader.read(direct)), isa,
                                                           plan);
  } else if (auto winograd = dyn_cast_if_present<WinogradAttr>(schedule)) {
    generateWinograd(conv, TRY(reader.read(winograd)), isa, plan);
  } else if (auto int8Winograd = dyn_cast_if_present<Int8WinogradAttr>(schedule)) {
    generateInt8Winograd(conv, TRY(reader.read(int8Winograd)), isa, plan);
  } else if (auto window = dyn_cast_if_present<WindowAttr>(schedule)) {
    generateWindow(cast<ProducerOp>(op), TRY(reader.read(window)), isa, plan);
  } else if (auto planar = dyn_cast_if_present<PlanarAttr>(schedule)) {
    generatePlanar(cast<ProducerOp>(op), TRY(readPlanarSchedule(op, planar, isa)), isa, plan);
  } else if (auto taps = dyn_cast_if_present<TapGemmsAttr>(schedule)) {
    generateTapGemms(conv, TRY(reader.read(taps)), isa, plan);
  } else if (auto attention = dyn_cast_if_present<AttentionAttr>(schedule)) {
    generateAttention(cast<AttentionOp>(op), TRY(reader.read(attention)), isa, plan);
  } else if (auto group = dyn_cast_if_present<DepthFirstAttr>(schedule)) {
    std::optional<FusedLayers> layers = layersOf(cast<DepthFirstOp>(op));
    if (!layers)
      return makeError("a CPU has no kernel for these layers");
    generateDepthFirst(*layers, TRY(reader.read(group, *layers)), isa, plan);
  } else {
    return makeError("it needs one of the cpu dialect, which castnn-schedule gives");
  }
  return Error::success();
}

LogicalResult generateOp(Operation *op, const InstructionSet &isa, PlanBuilder &plan) {
  // Reading the schedule of an op on AMX checks the op too.
  SmallVector<Operation *> layers(runsOnAmx(op) ? 0 : 1, op);
  if (auto group = dyn_cast<DepthFirstOp>(op))
    layers = llvm::to_vector_of<Operation *>(group.getLayers());
  for (Operation *layer : layers)
    if (std::optional<std::string> reason = whyAlgorithmFails(layer, isa))
      return layer->emitOpError("cannot use ") << nameOf(algorithmOf(layer)) << ": " << *reason;
  if (generateUnscheduled(op, isa, plan))
    return success();
  if (Error error = generateScheduled(op, isa, plan))
    return op->emitOpError("has a wrong schedule: ") << toString(std::move(error));
  return success();
}

} // namespace castnn::cpu

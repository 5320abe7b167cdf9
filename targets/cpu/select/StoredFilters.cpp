#include "targets/cpu/select/StoredFilters.h"

#include "compiler/select/Shapes.h"
#include "dialects/cpu/CpuAttributes.h"
#include "targets/cpu/schedule/WinogradSchedule.h"
#include "targets/cpu/select/WriteSchedules.h"

#include <map>

using namespace mlir;
using namespace castnn::graph;

namespace castnn::cpu {
namespace {

struct Candidate {
  ConvOp conv;
  WinogradSchedule schedule;
  double savedCyclesPerByte;
};

} // namespace

/// The zeros that fill up the last panel of a GEMM's weights.
static double paddingBytes(Operation *op, const InstructionSet &isa) {
  if (!llvm::isa<ConvOp, MatMulOp>(op) || !isConstantTensor(op->getOperand(1)) ||
      hasEmptyOperand(op) || algorithmOf(op) == Algorithm::Plain)
    return 0;
  int64_t columns = shapeOf(op->getResult(0)).back();
  if (auto conv = dyn_cast<ConvOp>(op); conv && !isSlidingWindow(algorithmOf(op)))
    columns /= static_cast<int64_t>(conv.getGroups());
  int64_t width = tileGemm({.columns = columns}, isa).panelWidth;
  return real(distinctBytes(op->getOperand(1))) * real(roundUp(columns, width) - columns) /
         real(columns);
}

/// What one plan may add to the library.
static double roomFor(func::FuncOp model, int64_t plans, const InstructionSet &isa) {
  constexpr double mostGrowth = 0.25;
  // Estimates of code, on the high side.
  constexpr double runtimeBytes = 64 << 10, kernelBytes = 4 << 10, winogradBytes = 24 << 10;
  double weights = 0, overhead = 0;
  DenseSet<Attribute> counted;
  model.walk([&](Operation *op) {
    if (auto constant = dyn_cast<ConstantOp>(op))
      weights += counted.insert(constant.getValue()).second ? real(distinctBytes(constant)) : 0;
    else if (llvm::isa<ProducerOp>(op))
      overhead +=
          (isWinograd(algorithmOf(op)) ? winogradBytes : kernelBytes) + paddingBytes(op, isa);
  });
  return (mostGrowth * weights - runtimeBytes) / real(plans) - overhead;
}

static std::optional<Candidate> candidateFor(ConvOp conv, const InstructionSet &isa) {
  if (!isWinograd(algorithmOf(conv)) || zeroPointOf(conv) || scheduleOf(conv))
    return std::nullopt;
  ConvShape shape = convShapeOf(conv);
  if (shape.hasCompressedFilter)
    return std::nullopt;
  WinogradVariant variant = winogradVariantOf(algorithmOf(conv));
  auto stored = [&](const ConvShape &sizes) {
    return scheduleWinograd(sizes, variant, WinogradFilter::Stored, isa);
  };
  double cycles = winogradCycles(shape.typical(), variant, isa);
  double saved = cycles - winogradCycles(stored(shape.typical()), isa);
  constexpr double leastGain = 0.02;
  if (saved < leastGain * cycles)
    return std::nullopt;
  WinogradSchedule schedule = stored(shape);
  return Candidate{conv, schedule, saved / real(schedule.transformedBytes())};
}

void storeFilters(func::FuncOp model, int64_t plans, const InstructionSet &isa) {
  // Equals keep their order, so that a model always compiles to the same kernels.
  std::multimap<double, Candidate, std::greater<>> candidates;
  model.walk([&](ConvOp conv) {
    if (std::optional<Candidate> candidate = candidateFor(conv, isa))
      candidates.emplace(candidate->savedCyclesPerByte, *candidate);
  });
  if (candidates.empty() || keepsWeightsSmall(model))
    return;
  double room = roomFor(model, plans, isa);
  for (const auto &[conv, schedule, gain] : llvm::make_second_range(candidates)) {
    if (real(schedule.transformedBytes()) > room)
      continue;
    room -= real(schedule.transformedBytes());
    conv->setAttr(scheduleAttrName, toAttr(conv, schedule, isa));
  }
}

} // namespace castnn::cpu

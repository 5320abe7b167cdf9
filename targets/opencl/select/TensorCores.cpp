#include "targets/opencl/select/TensorCores.h"

#include "compiler/memory/FusedGroups.h"
#include "targets/opencl/generate/Prologues.h"
#include "targets/opencl/schedule/CostModel.h"

using namespace mlir;

namespace castnn::opencl {

std::vector<MmaSchedule> mmaSchedulesOf(const MmaLayer &layer, const DeviceProfile &profile,
                                        const TuningRecord &tuning) {
  std::vector<MmaSchedule> schedules = rankMmaSchedules(layer, profile);
  tuning.putFirst(layer.key(), schedules);
  return schedules;
}

MmaAttr toAttr(MLIRContext *context, MmaInput input, const MmaSchedule &schedule) {
  const MmaTile &tile = schedule.tile;
  return MmaAttr::get(context, input, tile.rows, tile.columns, tile.depth, tile.warpRows,
                      tile.warpColumns, tile.slices, tile.stages, schedule.splits);
}

static bool hasRoomForParameters(graph::ProducerOp producer, graph::ProducerOp gemm,
                                 const DeviceProfile &profile) {
  // The results, the table of sizes, the fault flag, and the parts of compressed weights.
  constexpr int64_t otherPointers = 8;
  return std::ssize(graph::tensorsUsedBy(producer)) + std::ssize(graph::tensorsUsedBy(gemm)) +
             otherPointers <=
         profile.maxPointers();
}

static void tryToFuse(graph::ProducerOp producer, graph::ProducerOp gemm, MmaInput input,
                      const DeviceProfile &profile, const TuningRecord &tuning) {
  const std::optional<MmaLayer> layer = mmaLayerAfter(producer, gemm, input);
  if (!layer || !takesAllOf(producer, gemm) || !hasRoomForParameters(producer, gemm, profile))
    return;
  const std::vector<MmaSchedule> fused = rankMmaSchedules(*layer, profile);
  const double apart = producerMicroseconds(*layer, profile) +
                       rankMmaSchedules(mmaLayerOf(gemm, input), profile).front().microseconds;
  if (fused.empty() || fused.front().microseconds >= apart)
    return;
  MLIRContext *context = gemm.getContext();
  const MmaSchedule best = mmaSchedulesOf(*layer, profile, tuning).front();
  fuseDepthFirst({producer, gemm}, PrologueAttr::get(context, toAttr(context, layer->input, best)))
      ->setAttr(graph::scheduleNameAttrName, StringAttr::get(context, best.name()));
}

void fusePrologues(func::FuncOp model, const DeviceProfile &profile, const TuningRecord &tuning) {
  SmallVector<std::tuple<graph::ProducerOp, graph::ProducerOp, MmaInput>> pairs;
  model.walk([&](graph::ProducerOp producer) {
    auto gemm = dyn_cast_if_present<graph::ProducerOp>(nextComputation(producer));
    auto schedule = gemm ? dyn_cast_if_present<GemmAttr>(graph::scheduleOf(gemm)) : nullptr;
    if (schedule && schedule.getMma())
      pairs.emplace_back(producer, gemm, schedule.getMma().getInput());
  });
  for (const auto &[producer, gemm, input] : pairs)
    tryToFuse(producer, gemm, input, profile, tuning);
}

} // namespace castnn::opencl

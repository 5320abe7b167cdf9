// Lists the variants of a layer, and applies the one that a tuning record names.
#include "targets/cpu/select/Tuning.h"

#include "compiler/select/Selection.h"
#include "compiler/select/Shapes.h"
#include "dialects/graph/Planar.h"
#include "targets/cpu/select/AmxSelection.h"
#include "targets/cpu/select/WriteSchedules.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace castnn::cpu {
namespace {

/// The cost model, asked to fill a cache of another size or wider tiles, gives other schedules.
struct ScheduleVariant {
  StringLiteral name;
  void (*adjust)(InstructionSet &isa);
};

constexpr ScheduleVariant schedules[] = {
    {"small-blocks", [](InstructionSet &isa) { isa.privateCacheBytes /= 2; }},
    {"large-blocks", [](InstructionSet &isa) { isa.privateCacheBytes *= 2; }},
    {"wide-tiles", [](InstructionSet &isa) { ++isa.tileVectors; }},
};

InstructionSet adjusted(InstructionSet isa, StringRef name) {
  for (const ScheduleVariant &schedule : schedules)
    if (schedule.name == name)
      schedule.adjust(isa);
  return isa;
}

template <typename Sizes>
std::string textOf(const Sizes &sizes) {
  return llvm::join(llvm::map_range(sizes, llvm::itostr), "x");
}

std::string convKey(const ConvShape &shape) {
  auto along = [&](int64_t WindowDim::*member) {
    return textOf(llvm::map_range(shape.dims, [&](const WindowDim &dim) { return dim.*member; }));
  };
  std::string key =
      llvm::formatv("conv {0}x{1}x{2} to {3}x{4} window {5}", shape.batch, along(&WindowDim::input),
                    shape.groups * shape.inputChannels, along(&WindowDim::output),
                    shape.groups * shape.outputChannels, along(&WindowDim::window));
  for (auto [name, member] : {std::pair{" stride ", &WindowDim::stride},
                              {" dilation ", &WindowDim::dilation},
                              {" pad ", &WindowDim::pad}})
    if (llvm::any_of(shape.dims, [&](auto &dim) { return dim.*member != WindowDim().*member; }))
      key += name + along(member);
  if (shape.groups > 1)
    key += " groups " + llvm::itostr(shape.groups);
  return shape.hasConstantFilter ? key : key + " run-time filter";
}

} // namespace

std::string tuningKeyOf(Operation *op) {
  if (!llvm::isa<graph::ConvOp, graph::MatMulOp>(op) || graph::groupOf(op) || graph::isPlanar(op) ||
      runsOnAmx(op) || !computesInFloat32(cast<graph::ProducerOp>(op)))
    return "";
  if (auto conv = dyn_cast<graph::ConvOp>(op))
    return convKey(convShapeOf(conv));
  return "matmul " + textOf(graph::shapeOf(op->getOperand(0))) + " by " +
         textOf(graph::shapeOf(op->getOperand(1)));
}

static std::vector<Algorithm> algorithmsOf(Operation *op, const InstructionSet &isa,
                                           const ConvPreference &preference) {
  if (tuningKeyOf(op).empty() || graph::algorithmOf(op) == Algorithm::Plain)
    return {};
  if (auto conv = dyn_cast<graph::ConvOp>(op))
    return chooseConvAlgorithm(convShapeOf(conv), isa, preference).candidates;
  return {graph::algorithmOf(op)};
}

std::vector<std::string> variantsOf(Operation *op, const InstructionSet &isa,
                                    const ConvPreference &preference) {
  auto conv = dyn_cast<graph::ConvOp>(op);
  std::vector<std::string> variants;
  for (Algorithm algorithm : algorithmsOf(op, isa, preference)) {
    variants.emplace_back(nameOf(algorithm));
    for (const ScheduleVariant &schedule : schedules)
      if (!conv || !whyNotApplicable(algorithm, convShapeOf(conv), adjusted(isa, schedule.name)))
        variants.push_back((nameOf(algorithm) + "/" + schedule.name).str());
  }
  return variants;
}

/// The reasons that `op` has, with what `record` says against each of `variants` but the `chosen`.
static std::vector<Rejection> rejectionsAfterTuning(Operation *op, const TuningRecord &record,
                                                    ArrayRef<std::string> variants,
                                                    const std::string &chosen) {
  std::map<std::string, std::string> reasons;
  if (auto recorded = op->getAttrOfType<DictionaryAttr>(graph::rejectedAttrName))
    for (NamedAttribute reason : recorded)
      reasons[reason.getName().str()] = cast<StringAttr>(reason.getValue()).str();
  for (const std::string &variant : variants)
    reasons[algorithmOfVariant(variant).str()] = "the tuning record has another";
  reasons.erase(algorithmOfVariant(chosen).str());

  if (auto layer = record.seconds.find(tuningKeyOf(op)); layer != record.seconds.end())
    if (auto winner = layer->second.find(chosen); winner != layer->second.end())
      for (const std::string &other : variants)
        if (auto timed = layer->second.find(other); timed != layer->second.end() && timed != winner)
          reasons[other] = llvm::formatv("tuning measured {0:f1} us, against {1:f1}",
                                         timed->second * 1e6, winner->second * 1e6);
  return {reasons.begin(), reasons.end()};
}

void applyTuning(Operation *model, const TuningRecord &record, const InstructionSet &isa,
                 const ConvPreference &preference) {
  if (record.variants.empty())
    return;
  model->walk([&](Operation *op) {
    const auto tuned = record.variants.find(tuningKeyOf(op));
    if (tuned == record.variants.end())
      return;
    std::vector<std::string> variants = variantsOf(op, isa, preference);
    auto [algorithmName, scheduleName] = StringRef(tuned->second).split('/');
    std::optional<Algorithm> algorithm = enumNamed<Algorithm>(algorithmName);
    if (!algorithm || !llvm::is_contained(variants, tuned->second))
      return;
    recordSelection(op, *algorithm, rejectionsAfterTuning(op, record, variants, tuned->second));
    if (scheduleName.empty())
      return;
    op->setAttr(graph::scheduleNameAttrName, StringAttr::get(op->getContext(), scheduleName));
    if (Attribute schedule = scheduleFor(op, adjusted(isa, scheduleName)))
      op->setAttr(graph::scheduleAttrName, schedule);
  });
}

} // namespace castnn::cpu

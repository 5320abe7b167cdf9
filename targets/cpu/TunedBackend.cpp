// Lists the variants of a layer, and applies the one that a tuning record names.
#include "targets/cpu/TunedBackend.h"

#include "compiler/generate/Shapes.h"
#include "compiler/memory/Bands.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace castnn {
namespace {

struct Schedule {
  StringLiteral name;
  void (*adjust)(InstructionSet &isa);
};

constexpr Schedule schedules[] = {
    {"small-blocks", [](InstructionSet &isa) { isa.privateCacheBytes /= 2; }},
    {"large-blocks", [](InstructionSet &isa) { isa.privateCacheBytes *= 2; }},
    {"wide-tiles", [](InstructionSet &isa) { ++isa.tileVectors; }},
};

InstructionSet adjusted(InstructionSet isa, StringRef name) {
  for (const Schedule &schedule : schedules)
    if (schedule.name == name)
      schedule.adjust(isa);
  return isa;
}

StringRef scheduleOf(Operation *op) {
  auto name = op->getAttrOfType<StringAttr>(scheduleAttrName);
  return name ? name.getValue() : "";
}

template <typename Sizes>
std::string spell(const Sizes &sizes) {
  return llvm::join(llvm::map_range(sizes, llvm::itostr), "x");
}

std::string convKey(const ConvShape &shape) {
  auto along = [&](int64_t WindowDim::*member) {
    return spell(llvm::map_range(shape.dims, [&](const WindowDim &dim) { return dim.*member; }));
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

std::string TunedBackend::keyOf(Operation *op) {
  if (!llvm::isa<graph::ConvOp, graph::MatMulOp>(op) || op->hasAttr(bandAttrName) ||
      !computesInFloat32(cast<graph::ProducerOp>(op)))
    return "";
  if (auto conv = dyn_cast<graph::ConvOp>(op))
    return convKey(convShapeOf(conv));
  return "matmul " + spell(graph::shapeOf(op->getOperand(0))) + " by " +
         spell(graph::shapeOf(op->getOperand(1)));
}

std::string TunedBackend::variantOf(Operation *op) {
  const StringRef schedule = scheduleOf(op);
  return (selectedAlgorithm(op) + (schedule.empty() ? "" : "/") + schedule).str();
}

std::vector<std::string> TunedBackend::algorithmsOf(Operation *op) const {
  if (keyOf(op).empty() || selectedAlgorithm(op) == graph::plainAlgorithm)
    return {};
  auto conv = dyn_cast<graph::ConvOp>(op);
  if (!conv)
    return {selectedAlgorithm(op).str()};
  std::vector<std::string> names;
  for (const ConvAlgorithm *algorithm :
       chooseConvAlgorithm(convShapeOf(conv), isa, preference).candidates)
    names.emplace_back(algorithm->name);
  return names;
}

std::vector<std::string> TunedBackend::variantsOf(Operation *op) const {
  auto conv = dyn_cast<graph::ConvOp>(op);
  std::vector<std::string> variants;
  for (const std::string &algorithm : algorithmsOf(op)) {
    variants.push_back(algorithm);
    for (const Schedule &schedule : schedules)
      if (!conv || !whyNotApplicable(*findConvAlgorithm(algorithm), convShapeOf(conv),
                                     adjusted(isa, schedule.name)))
        variants.push_back(algorithm + "/" + schedule.name.str());
  }
  return variants;
}

void TunedBackend::overrule(Operation *op, StringRef variant) const {
  std::map<std::string, std::string> reasons;
  if (auto recorded = op->getAttrOfType<DictionaryAttr>(graph::rejectedAttrName))
    for (NamedAttribute reason : recorded)
      reasons[reason.getName().str()] = cast<StringAttr>(reason.getValue()).str();
  for (const std::string &algorithm : algorithmsOf(op))
    reasons[algorithm] = "the tuning record has another";
  auto [algorithm, schedule] = variant.split('/');
  reasons.erase(algorithm.str());

  if (auto layer = record.seconds.find(keyOf(op)); layer != record.seconds.end())
    if (auto chosen = layer->second.find(variant.str()); chosen != layer->second.end())
      for (const std::string &other : variantsOf(op))
        if (auto timed = layer->second.find(other); timed != layer->second.end() && timed != chosen)
          reasons[other] = llvm::formatv("tuning measured {0:f1} us, against {1:f1}",
                                         timed->second * 1e6, chosen->second * 1e6);

  op->removeAttr(graph::rejectedAttrName);
  recordSelection(op, algorithm, std::vector<Rejection>(reasons.begin(), reasons.end()));
  if (!schedule.empty())
    op->setAttr(scheduleAttrName, StringAttr::get(op->getContext(), schedule));
}

void TunedBackend::findBands(Operation *model) const {
  CpuBackend(isa, preference).findBands(model);
  if (record.variants.empty())
    return;
  model->walk([&](Operation *op) {
    const auto tuned = record.variants.find(keyOf(op));
    if (tuned != record.variants.end() && llvm::is_contained(variantsOf(op), tuned->second))
      overrule(op, tuned->second);
  });
}

LogicalResult TunedBackend::generate(Operation *op, PlanBuilder &plan) const {
  return CpuBackend(adjusted(isa, scheduleOf(op)), preference).generate(op, plan);
}

} // namespace castnn

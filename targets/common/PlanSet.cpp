// Reads a plan's steps and buffers off the kernel dialect.
#include "targets/common/PlanSet.h"

#include "dialects/graph/Annotations.h"
#include "dialects/graph/PortParts.h"
#include "dialects/kernel/DerivedWeights.h"
#include "dialects/kernel/KernelOps.h"
#include "runtime/castnn_layout.h"
#include "targets/bundle/StringTables.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace castnn {

static std::vector<TensorInfo> tensorInfos(ArrayAttr ports) {
  std::vector<TensorInfo> tensors;
  for (auto port : ports.getAsRange<graph::PortAttr>()) {
    TensorInfo &tensor =
        tensors.emplace_back(TensorInfo{.name = port.getName().str(),
                                        .dtype = static_cast<int32_t>(port.getDtype()),
                                        .shape = port.shapeOr({}),
                                        .stateOutput = port.getState()});
    if (port.getSizes())
      tensor.sizes = port.getSizes().getValues();
    if (port.getAbsent())
      tensor.absentAxes = port.getAbsent().getValues().front();
  }
  return tensors;
}

static std::optional<DecoderInfo> decoderInfo(kernel::PlanOp op) {
  graph::DecoderAttr decoder = op.getDecoderAttr();
  if (!decoder)
    return std::nullopt;
  DecoderInfo info{.capacity = decoder.getCapacity(),
                   .length = decoder.getLength().getValues().front(),
                   .tokens = decoder.getTokens().getValues().front(),
                   .perToken = decoder.getPerToken().asArrayRef()};
  if (decoder.getFixed())
    info.fixed = decoder.getFixed().getValues();
  if (ArrayAttr states = op.getStatesAttr())
    for (auto state : states.getAsRange<graph::StateAttr>())
      info.states.push_back({.name = state.getName().str(),
                             .dtype = static_cast<int32_t>(state.getDtype()),
                             .shape = state.getShape().asArrayRef(),
                             .tokenAxis = state.getTokenAxis(),
                             .isRewritten = state.getRewritten()});
  return info;
}

class PlanSet::Reader {
public:
  Reader(PlanSet &set, Plan &plan, StringRef prefix) : set(set), plan(plan), prefix(prefix) {}

  std::vector<Step> stepsOf(Region &region) {
    std::vector<Step> steps;
    for (Operation &op : region.getOps()) {
      llvm::TypeSwitch<Operation *>(&op)
          .Case([&](kernel::OperationOp operation) {
            plan.operations.push_back(infoOf(operation));
            llvm::append_range(steps, stepsOf(operation.getBody()));
          })
          .Case([&](kernel::LaunchOp launch) { steps.push_back({.launch = launchOf(launch)}); })
          .Case([&](kernel::IfOp) { steps.push_back(compound(Step::Kind::If, &op)); })
          .Case([&](kernel::ChoiceOp) { steps.push_back(compound(Step::Kind::Choice, &op)); })
          .Case([&](kernel::BindOp bind) {
            steps.push_back(bindingStep(Step::Kind::Bind, bind));
            plan.bindings.back().node = bind.getNode();
            plan.bindings.back().bounded = bind.getBounded();
          })
          .Case([&](kernel::DrawOp draw) { steps.push_back(bindingStep(Step::Kind::Draw, draw)); })
          .Case([&](kernel::LoopOp loop) {
            steps.push_back(compound(Step::Kind::Loop, &op));
            steps.back().trips = static_cast<int64_t>(loop.getTrips());
            steps.back().tripsSlot = slotOf(loop.getSizesAttr());
          });
    }
    return steps;
  }

private:
  static OperationInfo infoOf(kernel::OperationOp operation) {
    OperationInfo info{.name = operation.getName().str(),
                       .algorithm = operation.getAlgorithm().str(),
                       .flops = static_cast<int64_t>(operation.getFlops()),
                       .bytesMoved = static_cast<int64_t>(operation.getBytesMoved()),
                       .isAtBound = operation.getAtBound()};
    for (StringRef node : operation.getNodes().getAsValueRange<StringAttr>())
      info.nodes.push_back(node.str());
    return info;
  }

  Step compound(Step::Kind kind, Operation *op) {
    Step step{kind};
    if (op->getNumOperands() > 0)
      step.operand = refOf(op->getOperand(0));
    for (Region &body : op->getRegions())
      step.bodies.push_back(stepsOf(body));
    return step;
  }

  Step bindingStep(Step::Kind kind, Operation *op) {
    Step step = compound(kind, op);
    step.binding = std::ssize(plan.bindings);
    graph::SizesAttr symbols = graph::sizesOf(op);
    plan.bindings.push_back({symbols.getValues(), slotOf(symbols).value_or(0)});
    return step;
  }

  Launch launchOf(kernel::LaunchOp op) {
    Launch launch{.kernel = (prefix + op.getCallee()).str(),
                  .grid = op.getGrid(),
                  .group = op.getGroup(),
                  .operation = std::ssize(plan.operations) - 1,
                  .keepsDenormals = graph::keepsDenormals(op),
                  .gridSlot = slotOf(op.getSizesAttr())};
    for (Value argument : op.getArguments())
      launch.arguments.push_back(refOf(argument));
    return launch;
  }

  std::optional<int64_t> slotOf(graph::SizesAttr sizes) {
    if (!sizes)
      return std::nullopt;
    auto [entry, isNew] = slots.try_emplace(sizes, std::ssize(plan.sizes));
    if (isNew)
      llvm::append_range(plan.sizes, sizes.getValues());
    return entry->second;
  }

  BufferRef refOf(Value pointer) {
    if (auto list = pointer.getDefiningOp<kernel::SizesOp>()) {
      constexpr int64_t slotBytes = sizeof(int32_t);
      int64_t offset = slotOf(list.getSizes()).value_or(0) * slotBytes;
      return {MemorySpace::Sizes, 0, offset, offset,
              std::ssize(list.getSizes().getValues()) * slotBytes};
    }
    if (auto weights = pointer.getDefiningOp<kernel::WeightsOp>()) {
      auto &[start, elements] = set.blobs[weights.getValue()];
      if (!elements) {
        elements = constantData(weights.getValue());
        start = set.pool.add(elements.bytes());
      }
      auto derived = weights->getAttrOfType<IntegerAttr>(kernel::derivedBytesAttrName);
      return {MemorySpace::Weights, derived ? derived.getInt() : 0,
              start + static_cast<int64_t>(weights.getOffset()), start,
              std::ssize(elements.bytes())};
    }
    auto buffer = pointer.getDefiningOp<kernel::BufferOp>();
    BufferRef ref{buffer.getSpace().getValue(), buffer.getIndexAttr().getInt(),
                  buffer.getOffsetAttr().getInt(), buffer.getStartAttr().getInt(),
                  buffer.getBytesAttr().getInt()};
    if (ref.space == MemorySpace::OpWorkspace)
      plan.opWorkspaceBytes =
          std::max(plan.opWorkspaceBytes, ref.allocationOffset + ref.allocationBytes);
    return ref;
  }

  PlanSet &set;
  Plan &plan;
  StringRef prefix;
  llvm::DenseMap<Attribute, int64_t> slots;
};

static void startSizeTable(Plan &plan, kernel::PlanOp op) {
  if (llvm::all_of(plan.inputs, [](const TensorInfo &input) { return input.sizes.empty(); }) &&
      !graph::dependsOnSizes(op) && !plan.decoder)
    return;
  for (const TensorInfo &tensor : llvm::concat<const TensorInfo>(plan.inputs, plan.outputs)) {
    size_t end = plan.sizes.size() + castnn_runtime::maxRank;
    if (tensor.sizes.empty())
      llvm::append_range(plan.sizes, tensor.shape);
    llvm::append_range(plan.sizes, tensor.sizes);
    plan.sizes.resize(end);
  }
  for (const TensorInfo &output : plan.outputs)
    plan.sizes.push_back(output.absentAxes);
  if (plan.decoder) {
    plan.sizes.push_back(plan.decoder->length);
    llvm::append_range(plan.sizes, plan.decoder->fixed);
  }
  if (ArrayAttr requirements = op.getRequirementsAttr())
    for (auto requirement : requirements.getAsRange<graph::RequirementAttr>())
      plan.requirements.push_back(
          {requirement.getMargin().getValues().front(), requirement.getReason().str()});
}

void PlanSet::annotate(Plan &plan, ModuleOp module) {
  plan.metadata = graph::metadataOf(module);
  auto entryOf = [&](StringRef attribute, const TensorInfo &port) {
    auto entries = module->getAttrOfType<DictionaryAttr>(attribute);
    return entries ? entries.get(port.name) : nullptr;
  };
  for (TensorInfo &input : plan.inputs)
    if (Attribute map = entryOf(graph::mapsAttrName, input))
      input.map = cast<StringAttr>(map).str();
  for (TensorInfo &output : plan.outputs)
    if (Attribute labels = entryOf(graph::labelsAttrName, output))
      for (Attribute label : cast<ArrayAttr>(labels))
        output.labels.push_back(isa<StringAttr>(label) ? Label(cast<StringAttr>(label).str())
                                                       : Label(cast<IntegerAttr>(label).getInt()));

  const SmallVector<StringRef> strings = graph::knownStrings(module);
  if (strings.empty())
    return;
  const std::string &packed = *dictionaries.insert(packDictionary(strings)).first;
  plan.dictionary = {.offset = pool.add({packed.data(), packed.size()})};
  constexpr int64_t mostExamples = 64;
  for (int64_t id = 1; id < std::ssize(strings); id += ceilDiv(std::ssize(strings), mostExamples))
    plan.dictionary->examples.push_back(strings[id].str());
}

LogicalResult PlanSet::add(ModuleOp module, const Target &target, StringRef prefix,
                           StringRef model) {
  Plan plan{.target = target.name().str(), .model = model.str()};
  for (kernel::PlanOp op : module.getOps<kernel::PlanOp>()) {
    plan.inputs = tensorInfos(op.getInputs());
    plan.outputs = tensorInfos(op.getOutputs());
    for (TensorInfo &input : plan.inputs)
      input.part = graph::partOf(module, graph::inputPartsAttrName, input.name);
    for (TensorInfo &output : plan.outputs)
      output.part = graph::partOf(module, graph::outputPartsAttrName, output.name);
    plan.arenaBytes = op.getArenaBytesAttr().getInt();
    plan.decoder = decoderInfo(op);
    startSizeTable(plan, op);
    plan.steps = Reader(*this, plan, prefix).stepsOf(op.getBody());
  }
  annotate(plan, module);
  module.walk([&](kernel::ScratchOp scratch) {
    plan.scratchBytes =
        std::max(plan.scratchBytes, static_cast<int64_t>(scratch.getOffset() + scratch.getBytes()));
  });
  if (failed(target.print(module, prefix, plan)))
    return failure();
  planList.push_back(std::move(plan));
  return success();
}

} // namespace castnn

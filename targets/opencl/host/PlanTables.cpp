// Numbers the kernels and the regions of memory, and stores the tree of steps in preorder.
#include "targets/opencl/host/PlanTables.h"

#include "targets/bundle/Bundle.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Twine.h"

namespace castnn::opencl {

static cl::StepKind kindOf(const Step &step) {
  switch (step.kind) {
  case Step::Kind::Launch: return cl::StepKind::Launch;
  case Step::Kind::If: return cl::StepKind::If;
  case Step::Kind::Loop: return cl::StepKind::Loop;
  case Step::Kind::Choice: return cl::StepKind::Choice;
  case Step::Kind::Bind: return cl::StepKind::Bind;
  case Step::Kind::Draw: return cl::StepKind::Draw;
  }
  llvm_unreachable("unknown kind of step");
}

/// The `index` of derived weights is their size.
static bool isDerived(const BufferRef &buffer) {
  return buffer.space == MemorySpace::Weights && buffer.index > 0;
}

PlanTables::RegionKey PlanTables::keyOf(const BufferRef &buffer) const {
  if (isDerived(buffer))
    return {cl::Space::Derived, derivedNumbers.at({buffer.allocationOffset, buffer.index})};
  switch (buffer.space) {
  case MemorySpace::Input: return {cl::Space::Tensor, buffer.index};
  case MemorySpace::Output: return {cl::Space::Tensor, model->inputs.size() + buffer.index};
  case MemorySpace::Weights: return {cl::Space::Weights, buffer.allocationOffset};
  case MemorySpace::State: return {cl::Space::State, model->states[buffer.index].offset};
  case MemorySpace::Arena: return {cl::Space::Arena, buffer.allocationOffset};
  case MemorySpace::Sizes: return {cl::Space::Sizes, 0};
  case MemorySpace::OpWorkspace: return {cl::Space::OpWorkspace, buffer.allocationOffset};
  }
  llvm_unreachable("unknown memory space");
}

/// A tensor or a state, within which an argument's offset counts.
static bool isWhole(cl::Space space) {
  return space == cl::Space::Tensor || space == cl::Space::State;
}

/// Allocations that start at one address become one region, so an operation that works in place
/// still does so when the arena is split.
void PlanTables::collectRegions(llvm::ArrayRef<Plan> plans, llvm::ArrayRef<BundleModel> models) {
  std::map<RegionKey, uint64_t> sizes;
  auto need = [&](RegionKey key, uint64_t bytes) { sizes[key] = std::max(sizes[key], bytes); };
  auto touch = [&](const std::optional<BufferRef> &buffer) {
    if (buffer && isDerived(*buffer)) {
      derivedNumbers.try_emplace({buffer->allocationOffset, buffer->index}, derivedNumbers.size());
      need(keyOf(*buffer), buffer->index);
    } else if (buffer && !isWhole(keyOf(*buffer).first)) {
      need(keyOf(*buffer),
           buffer->allocationOffset + buffer->allocationBytes - keyOf(*buffer).second);
    }
  };
  for (const BundleModel &each : models) {
    model = &each;
    for (const castnn_runtime::State &state : each.states)
      for (const uint64_t start : {state.offset, state.spare})
        need({cl::Space::State, start}, state.bytes);
    for (const Plan &plan : plans.slice(each.firstPlan, each.planCount)) {
      uint64_t index = 0;
      for (const TensorInfo &tensor : llvm::concat<const TensorInfo>(plan.inputs, plan.outputs))
        need({cl::Space::Tensor, index++}, maxBytes(tensor));
      forEachStep(plan.steps, [&](const Step &step) {
        touch(step.operand);
        llvm::for_each(step.launch.arguments, touch);
      });
    }
  }
  for (const auto &[key, bytes] : sizes) {
    regionNumbers[key] = regions.size();
    regions.push_back({key.first, key.second, bytes});
  }
}

uint32_t PlanTables::addArgument(const BufferRef &buffer) {
  const RegionKey key = keyOf(buffer);
  const uint64_t start = isDerived(buffer)    ? buffer.allocationOffset
                         : isWhole(key.first) ? 0
                                              : key.second;
  arguments.push_back({regionNumbers.at(key), static_cast<uint32_t>(buffer.offset - start)});
  return arguments.size() - 1;
}

void PlanTables::addBlock(llvm::ArrayRef<Step> block,
                          const std::map<std::string, uint32_t> &kernelNumbers) {
  const size_t blockIndex = steps.size();
  steps.push_back({cl::StepKind::Block});
  for (const Step &step : block) {
    cl::Step entry{kindOf(step)};
    entry.firstArgument = arguments.size();
    entry.count = step.kind == Step::Kind::Loop ? step.trips : step.binding;
    entry.countSlot = step.tripsSlot.value_or(0);
    if (step.operand)
      addArgument(*step.operand);
    if (step.kind == Step::Kind::Launch) {
      for (const BufferRef &buffer : step.launch.arguments)
        addArgument(buffer);
      entry.kernel = kernelNumbers.at(step.launch.kernel);
      entry.operation = step.launch.operation;
      entry.count = step.launch.grid.front();
      entry.countSlot = step.launch.gridSlot.value_or(0);
    }
    entry.argumentCount = arguments.size() - entry.firstArgument;
    const size_t index = steps.size();
    steps.push_back(entry);
    for (const std::vector<Step> &body : step.bodies)
      addBlock(body, kernelNumbers);
    steps[index].end = steps.size();
  }
  steps[blockIndex].end = steps.size();
}

void PlanTables::addPlan(const Plan &plan) {
  std::map<std::string, uint32_t> kernelNumbers;
  for (const DeviceKernel &kernel : plan.deviceKernels) {
    kernelNumbers[kernel.name] = kernels.size();
    kernels.push_back({kernel.name.c_str(), static_cast<uint32_t>(sources.size()), 1,
                       static_cast<uint32_t>(kernel.groupSize),
                       static_cast<uint32_t>(kernel.localBytes), kernel.needsDoubles,
                       kernel.needsLongs, kernel.reportsFaults, kernel.needsTensorCores,
                       kernel.needsHalves, kernel.needsWarpgroups});
    sources.push_back(kernel.source.c_str());
  }
  addBlock(plan.steps, kernelNumbers);
}

llvm::Expected<PlanTables> PlanTables::build(llvm::ArrayRef<Plan> plans,
                                             llvm::ArrayRef<BundleModel> models) {
  PlanTables tables;
  tables.collectRegions(plans, models);
  for (const cl::Region &region : tables.regions)
    if (region.bytes > UINT32_MAX)
      return llvm::createStringError("a tensor of " + llvm::Twine(region.bytes) +
                                     " bytes is above the opencl target's limit of 4 GiB");

  // A shorter prelude is the start of a longer one.
  auto preludeBytes = [](const Plan &plan) { return plan.devicePrelude.size(); };
  tables.sources.push_back(
      std::ranges::max_element(plans, {}, preludeBytes)->devicePrelude.c_str());
  for (const BundleModel &each : models) {
    tables.model = &each;
    for (const Plan &plan : plans.slice(each.firstPlan, each.planCount))
      tables.addPlan(plan);
  }
  return tables;
}

cl::Tables PlanTables::view() const {
  return {sources.data(),
          kernels.data(),
          regions.data(),
          arguments.data(),
          steps.data(),
          static_cast<uint32_t>(kernels.size()),
          static_cast<uint32_t>(regions.size()),
          static_cast<uint32_t>(steps.size())};
}

} // namespace castnn::opencl

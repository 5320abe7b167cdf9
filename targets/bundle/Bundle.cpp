// Checks that plans make one bundle, and derives its sizes.
#include "targets/bundle/Bundle.h"

#include "compiler/support/Errors.h"
#include "runtime/castnn_tensors.h"
#include "targets/bundle/SourceText.h"
#include "targets/bundle/StringTables.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace castnn {
namespace {

/// x86-64 code reaches its data within 2 GiB, and the rest of the program needs some of that.
constexpr int64_t largestEmbeddedWeights = 2'000'000'000;

/// Indexed by ONNX's `TensorProto.DataType`.
constexpr llvm::StringLiteral cTypes[] = {
    "void",          "float",   "uint8_t",  "int8_t",  "uint16_t", "int16_t",  "int32_t", "int64_t",
    "castnn_string", "uint8_t", "uint16_t", "double",  "uint32_t", "uint64_t", "float",   "double",
    "uint16_t",      "uint8_t", "uint8_t",  "uint8_t", "uint8_t",  "uint8_t",  "uint8_t", "uint8_t",
    "uint8_t",       "uint8_t", "uint8_t",  "uint8_t", "uint8_t"};

llvm::Error groupByTarget(Bundle &bundle) {
  for (auto [index, plan] : llvm::enumerate(bundle.plans)) {
    if (!bundle.targets.empty() && bundle.targets.back().name == plan.target) {
      BundleTarget &target = bundle.targets.back();
      target.plans = bundle.plans.slice(target.firstVariant, target.plans.size() + 1);
      continue;
    }
    if (llvm::any_of(bundle.targets, [&](const auto &seen) { return seen.name == plan.target; }))
      return llvm::createStringError("target '" + plan.target + "' is given twice");
    bundle.targets.push_back({plan.target, bundle.plans.slice(index, 1), index});
  }
  return llvm::Error::success();
}

llvm::Error choosePlatform(Bundle &bundle, const BundleOptions &options) {
  const bool hasWasmTarget = llvm::any_of(bundle.targets, [](const BundleTarget &target) {
    return target.architecture() == &wasmArchitecture;
  });
  bundle.platform = hasWasmTarget && !options.platform ? wasmPlatform : options.platform;
  if ((hasWasmTarget || bundle.isWasm()) && (bundle.targets.size() > 1 || bundle.usesDevices()))
    return makeError("a bundle for WebAssembly has one target, wasm or generic; compile a bundle "
                     "for the others apart");
  if (bundle.platform && !bundle.buildsFor(bundle.platform->architecture))
    return makeError("target '{0}' does not run on {1}; leave out --target", bundle.targets[0].name,
                     bundle.platform->name());
  return llvm::Error::success();
}

llvm::Error checkAddressSpace(const Bundle &bundle) {
  const Architecture *architecture = bundle.foreignArchitecture();
  const bool has32Bits = architecture == &armArchitecture || architecture == &wasmArchitecture;
  constexpr uint64_t addressSpace = uint64_t{1} << 32;
  const uint64_t workspace = bundle.workspaceBytes();
  if (!has32Bits || (workspace < addressSpace / 2 && workspace + bundle.weightBytes < addressSpace))
    return llvm::Error::success();
  return makeError(
      "the weights take {0:f2} GB and a session {1:f2} GB, but a 32-bit machine has 4 GB "
      "for both and 2 GB for the second; use smaller sizes, or a quantised model",
      static_cast<double>(bundle.weightBytes) / 1e9, static_cast<double>(workspace) / 1e9);
}

llvm::Error placeWeights(Bundle &bundle, const BundleOptions &options, const WeightPool &pool) {
  bundle.weightBytes = pool.size();
  bundle.fingerprint = pool.fingerprint();
  bundle.checksum = pool.checksum();
  bundle.precision = options.precision;
  bundle.weightsSection = options.weightsSection;
  bundle.externalWeights = bundle.isWasm() || options.weights == BundleOptions::Weights::External ||
                           llvm::StringRef(options.cxxflags).contains("CASTNN_EXTERNAL_WEIGHTS");
  if (!llvm::all_of(options.weightsSection,
                    [](char c) { return llvm::isAlnum(c) || c == '.' || c == '_'; }))
    return llvm::createStringError("the weights' section '" + options.weightsSection +
                                   "' may have only letters, digits, '.' and '_' in its name");
  if (bundle.externalWeights && !options.weightsSection.empty())
    return llvm::createStringError("external weights are in no linker section; drop one option");
  if (!bundle.externalWeights && pool.size() > largestEmbeddedWeights) {
    bundle.externalWeights = true;
    if (options.note)
      options.note(llvm::formatv("the weights take {0:f2} GB, too much to link, so they are "
                                 "external: ship {1} with the library",
                                 static_cast<double>(pool.size()) / 1e9, bundle.weightsFile())
                       .str());
  }
  return llvm::Error::success();
}

void visitCpuLaunches(llvm::ArrayRef<Step> steps, llvm::function_ref<void(const Launch &)> visit) {
  for (const Step &step : steps) {
    if (step.kind == Step::Kind::Launch)
      visit(step.launch);
    // Every variant of a choice fits a CPU, so it takes the first.
    const llvm::ArrayRef<std::vector<Step>> bodies = step.bodies;
    for (const auto &body : step.kind == Step::Kind::Choice ? bodies.take_front() : bodies)
      visitCpuLaunches(body, visit);
  }
}

} // namespace

llvm::SmallVector<SizeRange> rangesOf(const TensorInfo &input) {
  if (input.sizes.empty())
    return llvm::to_vector_of<SizeRange>(input.shape);
  return llvm::to_vector_of<SizeRange>(
      llvm::map_range(input.sizes, std::mem_fn(&SizeExpr::symbolRange)));
}

int64_t maxBytes(const TensorInfo &tensor) {
  if (llvm::is_contained(tensor.shape, 0))
    return 0;
  auto bits = static_cast<int64_t>(castnn_runtime::elementBits(tensor.dtype));
  for (const int64_t size : tensor.shape)
    bits *= size;
  return (bits + 7) / 8;
}

llvm::StringRef typeName(int32_t dtype) { return castnn_runtime::typeName(dtype); }
llvm::StringRef cTypeName(int32_t dtype) {
  return cTypes[static_cast<size_t>(dtype) < std::size(cTypes) ? dtype : 0];
}

std::string BundleTarget::symbol() const { return identifierPart(name) + "_backend"; }

castnn_runtime::CpuLayout BundleTarget::cpuLayout() const {
  castnn_runtime::CpuLayout layout = {};
  for (const Plan &plan : plans) {
    layout.tensorCount =
        std::max<uint64_t>(layout.tensorCount, plan.inputs.size() + plan.outputs.size());
    layout.arenaBytes = std::max<uint64_t>(layout.arenaBytes, plan.arenaBytes);
    layout.opWorkspaceBytes = std::max<uint64_t>(layout.opWorkspaceBytes, plan.opWorkspaceBytes);
    layout.scratchBytes = std::max<uint64_t>(layout.scratchBytes, plan.scratchBytes);
  }
  return layout;
}

void BundleTarget::forEachCpuLaunch(llvm::function_ref<void(const Launch &)> visit) const {
  for (const Plan &plan : plans)
    visitCpuLaunches(plan.steps, visit);
}

int64_t BundleTarget::mostTasks() const {
  int64_t most = 1;
  forEachCpuLaunch(
      [&](const Launch &launch) { most = std::max(most, llvm::product_of(launch.grid)); });
  return most;
}

llvm::Expected<Bundle> Bundle::describe(const BundleOptions &options, llvm::ArrayRef<Plan> plans,
                                        const WeightPool &pool) {
  if (plans.empty())
    return llvm::createStringError("a bundle needs at least one plan");
  if (llvm::Error error = checkBundleName(options.name))
    return error;
  if (sharesFunctionWithCLibrary(options.name) && options.note)
    options.note(
        "the C library has functions that start with " + options.name +
        "_, and one of the bundle's may replace it in your program; --name gives another prefix");
  Bundle bundle{.name = options.name, .plans = plans};
  TRY(groupByTarget(bundle));
  TRY(choosePlatform(bundle, options));
  bundle.models = TRY(describeModels(bundle.name, plans));
  for (BundleModel &model : bundle.models) {
    layOutStates(model, bundle.stateBytes);
    bundle.arenaBytes = std::max(bundle.arenaBytes, model.arenaBytes);
  }
  TRY(placeWeights(bundle, options, pool));
  TRY(checkAddressSpace(bundle));
  return bundle;
}

const Architecture *Bundle::foreignArchitecture() const {
  if (platform)
    return platform->architecture->isHost() ? nullptr : platform->architecture;
  const Architecture *foreign = nullptr;
  for (const BundleTarget &target : targets) {
    if (target.architecture() && target.architecture()->isHost())
      return nullptr;
    foreign = target.architecture() ? target.architecture() : foreign;
  }
  return foreign;
}

bool Bundle::buildsFor(const Architecture *architecture) const {
  return llvm::any_of(targets, [&](const BundleTarget &target) {
    return !target.architecture() || target.architecture() == architecture;
  });
}

bool Bundle::usesDevices() const {
  return llvm::any_of(targets, [](const BundleTarget &target) { return target.backend(); });
}

uint64_t Bundle::sizeCount() const {
  uint64_t most = 0;
  for (const Plan &plan : plans)
    most = std::max<uint64_t>(most, plan.sizes.size());
  return most;
}

castnn_runtime::RecordLayout Bundle::recordLayout() const {
  castnn_runtime::RecordLayout layout{.sizeCount = sizeCount()};
  for (const BundleModel &model : models) {
    layout.tensorCount =
        std::max<uint64_t>(layout.tensorCount, model.inputs.size() + model.outputs.size());
    layout.progressCount += model.progressCount();
    uint64_t strings = 0;
    for (const TensorInfo &input : model.inputs)
      strings += holdsStrings(input) ? llvm::product_of(input.shape) : 0;
    layout.stringCount = std::max(layout.stringCount, strings);
  }
  // A device's message may hold a build log, and several plans are listed with all their inputs.
  layout.messageBytes = usesDevices() ? 8192 : plans.size() > 1 || sizeCount() > 0 ? 4096 : 512;
  return layout;
}

uint64_t Bundle::workspaceBytes() const {
  uint64_t most = 0;
  for (const BundleTarget &target : targets)
    if (!target.backend())
      most = std::max(most, stateBytes + target.cpuLayout().bytes(1));
  return castnn_runtime::callerWorkspaceBytes(recordLayout().bytes(), most);
}

std::string Bundle::condition(const BundleTarget &target) const {
  const Architecture *architecture = target.architecture();
  const bool standsAlone = llvm::all_of(
      targets, [&](const BundleTarget &other) { return other.architecture() == architecture; });
  if (standsAlone || !architecture)
    return "";
  return ("defined(" + architecture->runtimeMacro + ")").str();
}

std::string Bundle::preamble() const {
  // Without a device's source file to share it with, the runtime needs no external symbol.
  return "#define CASTNN_NAMESPACE" + (usesDevices() ? " " + name + "_runtime" : " /* unnamed */") +
         "\n#include \"" + name + ".h\"\n";
}

} // namespace castnn

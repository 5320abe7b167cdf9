// Prints NAME.cpp: the description of the model, and the C API over the runtime.
#include "targets/bundle/BundleFiles.h"
#include "targets/bundle/SourceText.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace castnn {
namespace {

constexpr llvm::StringLiteral sourcePattern =
    R"(// The plans of @name@, as tables for the runtime, and its C API.
@preamble@
@includes@
extern "C" {
@externals@}

namespace CASTNN_NAMESPACE {

@tables@
} // namespace
)";

constexpr llvm::StringLiteral apiPattern = R"(
using CASTNN_NAMESPACE::Session;

const castnn_model_info *@name@_info(void) { return &CASTNN_NAMESPACE::modelInfo; }

size_t @name@_workspace_bytes(const castnn_options *options) {
  return workspaceBytes(CASTNN_NAMESPACE::thisBundle, options);
}

castnn_status @name@_create(const castnn_options *options, @name@_session **session) {
  if (!session)
    return CASTNN_INVALID_ARGUMENT;
  Session *created = nullptr;
  const castnn_status status = createSession(CASTNN_NAMESPACE::thisBundle, options, created);
  *session = reinterpret_cast<@name@_session *>(created);
  return status;
}
@run@
castnn_status @name@_run_tensors(
    @name@_session *session, const castnn_tensor *inputs, size_t input_count,
    castnn_tensor *outputs, size_t output_count) {
  return runTensors(reinterpret_cast<Session *>(session), inputs, input_count, outputs,
                    output_count);
}

castnn_status @name@_output_shapes(
    @name@_session *session, const castnn_tensor *inputs, size_t input_count,
    castnn_tensor *outputs, size_t output_count) {
  return outputShapes(reinterpret_cast<Session *>(session), inputs, input_count, outputs,
                      output_count);
}

castnn_range @name@_input_range(size_t variant, size_t input, int32_t axis) {
  return inputRange(CASTNN_NAMESPACE::thisBundle, variant, input, axis);
}

const char *@name@_error(const @name@_session *session) {
  return errorText(reinterpret_cast<const Session *>(session));
}

const char *@name@_target(const @name@_session *session) {
  return targetName(reinterpret_cast<const Session *>(session));
}

const char *@name@_passed_over(const @name@_session *session) {
  return passedOverText(reinterpret_cast<const Session *>(session));
}

void @name@_destroy(@name@_session *session) {
  destroySession(reinterpret_cast<Session *>(session));
}
)";

constexpr llvm::StringLiteral runPattern = R"(
castnn_status @name@_run(@name@_session *session@parameters@) {
  const void *const buffers[] = {@buffers@};
  return runBuffers(reinterpret_cast<Session *>(session), buffers);
}
)";

std::string printTensors(llvm::raw_ostream &os, const llvm::Twine &name,
                         llvm::ArrayRef<TensorInfo> tensors) {
  std::vector<std::string> rows;
  for (const TensorInfo &tensor : tensors)
    rows.push_back(llvm::formatv("{{{0}, {1}, {2}, {3}, {{{4}}, {5}, {6}}",
                                 cStringLiteral(tensor.name), maxBytes(tensor), tensor.dtype,
                                 tensor.shape.size(), llvm::iterator_range(tensor.shape),
                                 tensor.dependsOnData() ? 1 : 0, tensor.stateOutput.value_or(-1)));
  return printArray(os, "castnn_tensor_info", name, rows);
}

void printModelInfo(llvm::raw_ostream &os, const Bundle &bundle) {
  os << "// Name, bytes, type, rank, sizes, whether they depend on the data, and state output.\n";
  const std::string inputs = printTensors(os, "modelInputs", bundle.inputs);
  const std::string outputs = printTensors(os, "modelOutputs", bundle.outputs);
  std::vector<std::string> variants;
  for (auto [index, plan] : llvm::enumerate(bundle.plans)) {
    const bool only = bundle.plans.size() == 1;
    const std::string planInputs =
        only ? inputs : printTensors(os, "inputs" + llvm::Twine(index), plan.inputs);
    const std::string planOutputs =
        only ? outputs : printTensors(os, "outputs" + llvm::Twine(index), plan.outputs);
    variants.push_back(llvm::formatv("{{{0}, {1}, {2}, {3}}", cStringLiteral(plan.target),
                                     planInputs, planOutputs, plan.arenaBytes));
  }
  printArray(os, "castnn_variant_info", "variants", variants);
  os << llvm::formatv("constexpr castnn_model_info modelInfo = {{\n"
                      "    \"{0}\", {1}, {2}, {3}, {4}, {5}, {6}, variants, {7}, {8}};\n\n",
                      bundle.name, cStringLiteral(bundle.targets[0].name), bundle.inputs.size(),
                      bundle.outputs.size(), bundle.plans.size(), inputs, outputs,
                      bundle.arenaBytes, bundle.weightBytes);
}

void printOperations(llvm::raw_ostream &os, const Bundle &bundle) {
  constexpr size_t longestNodeList = 200;
  std::vector<std::string> lists;
  for (auto [index, plan] : llvm::enumerate(bundle.plans)) {
    std::vector<std::string> rows;
    for (const OperationInfo &operation : plan.operations) {
      std::string nodes = llvm::join(operation.nodes, ", ");
      if (nodes.size() > longestNodeList)
        nodes = firstCharacters(nodes, longestNodeList).str() + "...";
      rows.push_back("{" + cStringLiteral(operation.name) + ", " + cStringLiteral(nodes) + "}");
    }
    lists.push_back(printArray(os, "Operation", "operations" + llvm::Twine(index), rows));
  }
  printArray(os, "const Operation *", "operations", lists);
  os << "\n";
}

void printBackend(llvm::raw_ostream &os, const Bundle &bundle, const BundleTarget &target) {
  const std::string condition = bundle.condition(target);
  if (!condition.empty())
    os << "#if " << condition << "\n";
  if (target.backend())
    os << "extern const Backend " << target.symbol() << ";\n";
  else
    printCpuTables(os, target);
  os << (condition.empty() ? "\n" : "#endif\n\n");
}

void printTargets(llvm::raw_ostream &os, const Bundle &bundle) {
  os << "constexpr Target targets[] = {\n";
  for (const BundleTarget &target : bundle.targets) {
    auto row = [&](const std::string &backend) -> std::string {
      return llvm::formatv("    {{{0}, {1}, {2}, {3}, operations + {2}},\n",
                           cStringLiteral(target.name), backend, target.firstVariant,
                           target.plans.size());
    };
    const std::string condition = bundle.condition(target);
    if (condition.empty())
      os << row("&" + target.symbol());
    else
      os << "#if " << condition << "\n"
         << row("&" + target.symbol()) << "#else\n"
         << row("nullptr") << "#endif\n";
  }
  os << "};\n\n";
}

std::string tables(const Bundle &bundle) {
  std::string text;
  llvm::raw_string_ostream os(text);
  printModelInfo(os, bundle);
  printOperations(os, bundle);
  for (const BundleTarget &target : bundle.targets)
    printBackend(os, bundle, target);
  printTargets(os, bundle);
  const std::string ranges = printRanges(os, bundle);

  constexpr llvm::StringLiteral embedded = "constexpr const unsigned char *embeddedWeights = ";
  if (bundle.embedsWeights())
    os << "#ifndef CASTNN_EXTERNAL_WEIGHTS\n" << embedded << bundle.weightsSymbol() << ";\n#else\n";
  os << embedded << "nullptr;\n" << (bundle.embedsWeights() ? "#endif\n" : "");
  os << llvm::formatv(
      "constexpr Bundle thisBundle = {{\n"
      "    &modelInfo, targets, {0}, {{embeddedWeights, \"{1}\", {2:x}ULL, {3:x}ULL}, {4},\n"
      "    {5}, {6}};\n",
      bundle.targets.size(), bundle.weightsFile(), bundle.fingerprint, bundle.checksum,
      bundle.messageBytes(), ranges, bundle.sizeCount());
  return text;
}

std::string includes(const Bundle &bundle) {
  int64_t mostCpuTasks = 0;
  for (const BundleTarget &target : bundle.targets)
    if (!target.backend())
      mostCpuTasks = std::max(mostCpuTasks, target.mostTasks());
  auto define = [](const char *macro) {
    return llvm::formatv("#ifndef {0}\n#define {0}\n#endif\n", macro).str();
  };
  std::string text;
  if (bundle.externalWeights)
    text += define("CASTNN_EXTERNAL_WEIGHTS");
  if (mostCpuTasks == 1)
    text += define("CASTNN_NO_THREADS");
  if (mostCpuTasks > 0)
    text += "#include \"castnn_cpu.h\"\n";
  return text + "#include \"castnn_session.h\"\n";
}

std::string externals(const Bundle &bundle) {
  std::string text;
  llvm::raw_string_ostream os(text);
  if (bundle.embedsWeights())
    os << "CASTNN_HIDDEN extern const unsigned char " << bundle.weightsSymbol() << "[];\n";
  for (const BundleTarget &target : bundle.targets)
    if (!target.backend())
      printKernelDeclarations(os, target);
  return text;
}

std::string runFunction(const Bundle &bundle) {
  if (!bundle.hasFixedShapes())
    return "";
  std::string parameters;
  std::vector<std::string> buffers;
  auto add = [&](llvm::ArrayRef<TensorInfo> tensors, const char *qualifier, const char *role) {
    for (auto [index, tensor] : llvm::enumerate(tensors)) {
      buffers.push_back(role + std::to_string(index));
      parameters +=
          llvm::formatv(", {0}{1} *{2}", qualifier, cTypeName(tensor.dtype), buffers.back());
    }
  };
  add(bundle.inputs, "const ", "input");
  add(bundle.outputs, "", "output");
  return fillIn(runPattern, {{"name", bundle.name},
                             {"parameters", parameters},
                             {"buffers", buffers.empty() ? "nullptr" : llvm::join(buffers, ", ")}});
}

} // namespace

std::string printEntryPoints(const Bundle &bundle) {
  return fillIn(sourcePattern, {{"name", bundle.name},
                                {"preamble", bundle.preamble()},
                                {"includes", includes(bundle)},
                                {"externals", externals(bundle)},
                                {"tables", tables(bundle)}}) +
         fillIn(apiPattern, {{"name", bundle.name}, {"run", runFunction(bundle)}});
}

} // namespace castnn

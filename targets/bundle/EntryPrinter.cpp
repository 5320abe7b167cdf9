// Prints NAME.cpp: the tables, and the C API over the runtime.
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
@functions@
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
    printCpuTables(os, target, bundle.models);
  os << (condition.empty() ? "\n" : "#endif\n\n");
}

void printTargets(llvm::raw_ostream &os, const Bundle &bundle) {
  os << "constexpr Target targets[] = {\n";
  for (const BundleTarget &target : bundle.targets) {
    auto row = [&](const std::string &backend) -> std::string {
      return llvm::formatv("    {{{0}, {1}, operations + {2}},\n", cStringLiteral(target.name),
                           backend, target.firstVariant);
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
  printModelTables(os, bundle);
  printOperations(os, bundle);
  for (const BundleTarget &target : bundle.targets)
    printBackend(os, bundle, target);
  printTargets(os, bundle);

  constexpr llvm::StringLiteral embedded = "constexpr const unsigned char *embeddedWeights = ";
  if (bundle.embedsWeights())
    os << "#ifndef CASTNN_EXTERNAL_WEIGHTS\n" << embedded << bundle.weightsSymbol() << ";\n#else\n";
  os << embedded << "nullptr;\n" << (bundle.embedsWeights() ? "#endif\n" : "");
  const castnn_runtime::RecordLayout record = bundle.recordLayout();
  os << llvm::formatv("constexpr Bundle thisBundle = {{\n"
                      "    models, {0}, targets, {1},\n"
                      "    {{embeddedWeights, \"{2}\", {3:x}ULL, {4:x}ULL, {5}},\n"
                      "    {{{6}, {7}, {8}, {9}, {10}}, {11}};\n",
                      bundle.models.size(), bundle.targets.size(), bundle.weightsFile(),
                      bundle.fingerprint, bundle.checksum, bundle.weightBytes, record.tensorCount,
                      record.sizeCount, record.progressCount, record.messageBytes,
                      record.stringCount, bundle.stateBytes);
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
  if (llvm::any_of(bundle.models, std::mem_fn(&BundleModel::decoder)))
    text += "#include \"castnn_decoder.h\"\n";
  if (llvm::any_of(bundle.models, std::mem_fn(&BundleModel::hasState)))
    text += "#include \"castnn_saved_state.h\"\n";
  text += "#include \"castnn_session.h\"\n";
  if (llvm::any_of(bundle.models,
                   [](const BundleModel &model) { return model.hasState() && !model.decoder; }))
    text += "#include \"castnn_streaming.h\"\n";
  if (llvm::any_of(bundle.plans, [](const Plan &plan) { return plan.dictionary.has_value(); }))
    text += "#include \"castnn_strings.h\"\n";
  return text;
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

std::string modelFunctions(const Bundle &bundle) {
  std::string text;
  for (auto [number, model] : llvm::enumerate(bundle.models)) {
    std::vector<std::string> parameters;
    for (size_t index = 0; index < model.inputs.size(); ++index)
      parameters.push_back("input" + std::to_string(index));
    for (size_t index = 0; index < model.outputs.size(); ++index)
      parameters.push_back("output" + std::to_string(index));
    for (const ModelFunction &function : functionsOf(bundle, number, parameters))
      text += "\n" + function.signature + " {\n  " + function.body + "\n}\n";
  }
  return text;
}

} // namespace

std::string printEntryPoints(const Bundle &bundle) {
  return fillIn(sourcePattern, {{"name", bundle.name},
                                {"preamble", bundle.preamble()},
                                {"includes", includes(bundle)},
                                {"externals", externals(bundle)},
                                {"tables", tables(bundle)}}) +
         fillIn(apiPattern, {{"name", bundle.name}, {"functions", modelFunctions(bundle)}});
}

} // namespace castnn

// Prints NAME_opencl.cpp, which holds the kernels as strings, and NAME_opencl.cl for people.
#include "targets/opencl/host/HostCodeWriter.h"

#include "targets/bundle/BundleFiles.h"
#include "targets/bundle/SourceText.h"
#include "targets/opencl/host/PlanTables.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace castnn::opencl {
namespace {

constexpr llvm::StringLiteral runDeclarationPattern = R"(
/* As @prefix@_run_tensors, on buffers of the session's context, with no copy. They must be readable
 * and, for outputs, writable too. The work follows what is already on the session's queue, and
 * has finished when this returns.@note@ */
CASTNN_EXPORT castnn_status @prefix@_run_opencl(
    @name@_session *session, const castnn_opencl_tensor *inputs, size_t input_count,
    castnn_opencl_tensor *outputs, size_t output_count);
)";

constexpr llvm::StringLiteral runPattern = R"(
castnn_status @prefix@_run_opencl(
    @name@_session *session, const castnn_opencl_tensor *inputs, size_t input_count,
    castnn_opencl_tensor *outputs, size_t output_count) {
  return CASTNN_NAMESPACE::cl::runOnBuffers(CASTNN_NAMESPACE::withModel(session, @model@), inputs,
                                            input_count, outputs, output_count);
}
)";

constexpr llvm::StringLiteral declarationsPattern = R"(@types@@runs@
/* The session's cl_context and cl_command_queue, not retained; NULL unless it runs on OpenCL. */
CASTNN_EXPORT struct _cl_context *@name@_opencl_context(const @name@_session *session);
CASTNN_EXPORT struct _cl_command_queue *@name@_opencl_queue(const @name@_session *session);
)";

constexpr llvm::StringLiteral sourcePattern =
    R"(// The OpenCL plans of @name@. @name@_opencl.cl shows the same kernels as plain text.
@preamble@
#define CASTNN_OPENCL_KEEPS_STATES @states@
#include "castnn_opencl_backend.h"

namespace CASTNN_NAMESPACE {
namespace cl {
namespace {

@tables@
} // namespace
} // namespace cl

CASTNN_HIDDEN extern const Backend @symbol@;
const Backend @symbol@ = cl::backendOf(cl::planTables);

} // namespace CASTNN_NAMESPACE

using CASTNN_NAMESPACE::Session;
@runs@
_cl_context *@name@_opencl_context(const @name@_session *session) {
  return CASTNN_NAMESPACE::cl::contextOf(reinterpret_cast<const Session *>(session));
}

_cl_command_queue *@name@_opencl_queue(const @name@_session *session) {
  return CASTNN_NAMESPACE::cl::queueOf(reinterpret_cast<const Session *>(session));
}
)";

/// Appends the text as string literals short enough for MSVC, a line of source on each line.
void addPieces(llvm::StringRef text, std::vector<std::string> &pieces) {
  constexpr size_t maxPieceBytes = 16000;
  size_t bytes = 0;
  pieces.emplace_back("\"\"");
  while (!text.empty()) {
    const llvm::StringRef line = text.take_front(std::min(text.find('\n'), maxPieceBytes - 1) + 1);
    text = text.drop_front(line.size());
    if (bytes + line.size() > maxPieceBytes) {
      pieces.emplace_back();
      bytes = 0;
    }
    pieces.back() = (bytes ? std::move(pieces.back()) + "\n    " : "") + cStringLiteral(line);
    bytes += line.size();
  }
}

std::string printTables(const PlanTables &tables) {
  static constexpr const char *spaces[] = {"Tensor",      "Weights", "Derived", "Arena",
                                           "OpWorkspace", "State",   "Sizes"};
  static constexpr const char *kinds[] = {"Launch", "Block", "If",  "Loop",
                                          "Choice", "Bind",  "Draw"};
  // The prelude is one entry. MSVC takes a longer one if it is written as several literals.
  std::vector<std::string> pieces;
  addPieces(tables.sources.front(), pieces);
  pieces = {llvm::join(pieces, "\n    ")};
  auto kernelRow = [&](const cl::KernelCode &kernel) {
    const size_t first = pieces.size();
    addPieces(tables.sources[kernel.firstSource], pieces);
    return llvm::formatv("{{\"{0}\", {1}, {2}, {3}, {4}, {5}, {6}, {7}, {8}, {9}, {10}}",
                         kernel.name, first, pieces.size() - first, kernel.groupSize,
                         kernel.localBytes, kernel.needsDoubles, kernel.needsLongs,
                         kernel.reportsFaults, kernel.needsTensorCores, kernel.needsHalves,
                         kernel.needsWarpgroups)
        .str();
  };
  auto regionRow = [](const cl::Region &region) {
    return llvm::formatv("{{Space::{0}, {1}, {2}}", spaces[static_cast<int>(region.space)],
                         region.start, region.bytes)
        .str();
  };
  auto argumentRow = [](const cl::Argument &argument) {
    return llvm::formatv("{{{0}, {1}}", argument.region, argument.offset).str();
  };
  auto stepRow = [](const cl::Step &step) {
    const std::string slot = step.countSlot ? ", " + std::to_string(step.countSlot) : "";
    return llvm::formatv("{{StepKind::{0}, {1}, {2}, {3}, {4}, {5}, {6}{7}}",
                         kinds[static_cast<int>(step.kind)], step.end, step.firstArgument,
                         step.argumentCount, step.kernel, step.operation, step.count, slot)
        .str();
  };

  std::string text, fields;
  llvm::raw_string_ostream os(text);
  auto print = [&](const char *type, const char *name, llvm::ArrayRef<std::string> rows) {
    fields += printArray(os, type, name, rows) + ", ";
  };
  // This fills `pieces`, so it comes first.
  const auto kernelRows = llvm::map_to_vector(tables.kernels, kernelRow);
  print("const char *", "sources", pieces);
  print("KernelCode", "kernels", kernelRows);
  print("Region", "regions", llvm::map_to_vector(tables.regions, regionRow));
  print("Argument", "arguments", llvm::map_to_vector(tables.arguments, argumentRow));
  print("Step", "steps", llvm::map_to_vector(tables.steps, stepRow));
  os << llvm::formatv("constexpr Tables planTables = {{{0}{1}, {2}, {3}};\n", fields,
                      tables.kernels.size(), tables.regions.size(), tables.steps.size());
  return text;
}

bool hasStates(const Plan &plan) {
  return plan.decoder || llvm::any_of(plan.inputs, [](const TensorInfo &input) {
           return input.stateOutput.has_value();
         });
}

class HostCodeWriter : public BackendWriter {
public:
  llvm::Expected<BackendCode> write(const BackendRequest &request) const override {
    llvm::Expected<PlanTables> tables = PlanTables::build(request.plans, request.models);
    if (!tables)
      return tables.takeError();
    const std::string &name = request.bundleName;
    std::string kernels =
        "// A copy for reading: the library builds the text in " + name + "_opencl.cpp.\n";
    for (const char *source : tables->sources)
      kernels += source;
    std::string runs, runDeclarations;
    for (auto [number, model] : llvm::enumerate(request.models)) {
      const std::pair<llvm::StringRef, std::string> values[] = {
          {"name", name},
          {"prefix", model.prefix},
          {"model", std::to_string(number)},
          {"note", model.decoder ? " A decoder refuses it." : ""}};
      runs += fillIn(runPattern, values);
      runDeclarations += fillIn(runDeclarationPattern, values);
    }
    const std::string host =
        fillIn(sourcePattern, {{"name", name},
                               {"preamble", request.preamble},
                               {"states", llvm::any_of(request.plans, hasStates) ? "1" : "0"},
                               {"symbol", request.symbol},
                               {"runs", runs},
                               {"tables", printTables(*tables)}});
    return BackendCode{
        .files = {{name + "_opencl.cpp", host}, {name + "_opencl.cl", kernels}},
        .declarations =
            fillIn(declarationsPattern, {{"name", name},
                                         {"runs", runDeclarations},
                                         {"types", runtimeFile("castnn_opencl_api.h").str()}})};
  }
};

} // namespace

const BackendWriter &hostCodeWriter() {
  static const HostCodeWriter writer;
  return writer;
}

} // namespace castnn::opencl

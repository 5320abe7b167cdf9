// Shows a report as text, as JSON and as a page.
#include "tools/castnn/inspect/Report.h"

#include "compiler/import/onnx/UnknownSizes.h"
#include "compiler/support/EmbeddedFile.h"
#include "compiler/support/JsonFile.h"
#include "compiler/support/ShellWord.h"
#include "tools/castnn/common/Terminal.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"

namespace json = llvm::json;

namespace castnn {
/// Page.html, and then its scripts.
llvm::ArrayRef<EmbeddedFile> pageFiles();
} // namespace castnn

namespace castnn::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

/// The options that would give the inputs' unknown sizes.
std::vector<std::string> unknownSizes(const Report &report) {
  if (!report.states.empty()) // `--kv-cache` has given those that the other options must not.
    return {};
  std::set<std::string> options;
  for (const onnx::ValueInfo &input : report.model.inputs) {
    std::string whole = "--shape " + shellWord(input.name + "=...");
    if (!input.shape)
      options.insert(whole);
    for (const onnx::Dimension &size : input.shape.value_or(std::vector<onnx::Dimension>()))
      if (size.size < 0)
        options.insert(onnx::isNamed(size) ? "--dim " + shellWord(size.symbol + "=N") : whole);
  }
  return {options.begin(), options.end()};
}

void printSection(llvm::raw_ostream &out, const llvm::Twine &title, llvm::StringRef alignments,
                  const Rows &rows) {
  if (rows.empty())
    return;
  out << title << '\n';
  printTable(out, alignments, rows);
  out << '\n';
}

void printInterface(llvm::raw_ostream &out, const Report &report) {
  const ModelSummary &model = report.model;
  for (auto [title, values] : {std::pair{"Inputs", &model.inputs}, {"Outputs", &model.outputs}}) {
    Rows rows;
    for (const onnx::ValueInfo &value : *values)
      rows.push_back({value.name, describeValue(value)});
    printSection(out, title, "ll", rows);
  }
  Rows sizes, operators;
  for (const std::string &option : unknownSizes(report))
    sizes.push_back({option});
  printSection(out, "Sizes that the model leaves unknown", "l", sizes);
  for (const auto &[name, count] : model.operators)
    operators.push_back({std::to_string(count), name});
  printSection(out, "Operators", "rl", operators);
}

void printRanges(llvm::raw_ostream &out, const Report &report) {
  if (report.ranges.empty())
    return;
  Rows inputs, kernels;
  auto textOf = [](const SizeExpr &size) { return size.symbolRange().str(); };
  for (const RangeReport &input : report.ranges)
    inputs.push_back(
        {input.name, "[" + llvm::join(llvm::map_range(input.sizes, textOf), ", ") + "]"});
  printSection(out, "Ranges", "ll", inputs);
  for (const KernelReport &kernel : report.kernels)
    if (kernel.isAtBound)
      kernels.push_back({kernel.name, kernel.result, llvm::join(kernel.nodes, ", ")});
  printSection(out, "Ops that run at their bounds, however small the inputs are", "lll", kernels);
  if (kernels.empty())
    out << "No op runs at its bound.\n\n";
}

void printStates(llvm::raw_ostream &out, llvm::ArrayRef<StateReport> states) {
  Rows rows;
  int64_t total = 0;
  for (const StateReport &state : states) {
    rows.push_back({state.value.name, describeValue(state.value), formatBytes(state.bytes)});
    total += state.bytes;
  }
  printSection(out, "Kept by the session, " + formatBytes(total) + " in all", "llr", rows);
}

void printPlan(llvm::raw_ostream &out, const Report &report) {
  printStates(out, report.states);
  printRanges(out, report);
  Rows kernels, buffers;
  for (const KernelReport &kernel : report.kernels) {
    kernels.push_back({kernel.name, kernel.algorithm, kernel.result, formatList(kernel.nodes)});
    if (!kernel.schedule.empty())
      kernels.push_back({"", "", "", "schedule: " + kernel.schedule});
    llvm::MapVector<llvm::StringRef, std::vector<llvm::StringRef>> losers;
    for (const auto &[algorithm, reason] : kernel.rejected)
      losers[reason].emplace_back(algorithm);
    for (const auto &[reason, algorithms] : losers)
      kernels.push_back({"", "", "", "not " + llvm::join(algorithms, ", ") + ": " + reason.str()});
  }
  printSection(out, "Kernels for " + report.target, "llll", kernels);
  for (const BufferReport &buffer : report.buffers)
    buffers.push_back({report.kernels[buffer.first].name, formatBytes(buffer.bytes), "at",
                       std::to_string(buffer.offset), "until " + report.kernels[buffer.last].name});
  printSection(out, "Memory plan", "lrlrl", buffers);
  out << "The arena is " << formatBytes(report.arenaBytes) << "; at most "
      << formatBytes(report.peakLiveBytes) << " is needed at once.\n";
}

json::Value valueToJson(const onnx::ValueInfo &value) {
  json::Array shape;
  for (const onnx::Dimension &size : value.shape.value_or(std::vector<onnx::Dimension>()))
    shape.push_back(size.size >= 0 ? json::Value(size.size) : jsonText(describeDimension(size)));
  return json::Object{{"name", jsonText(value.name)},
                      {"type", onnx::nameOf(value.dtype)},
                      {"shape", value.shape ? json::Value(std::move(shape)) : nullptr}};
}

/// As in the manifest.
json::Value rangesToJson(const RangeReport &input) {
  json::Array axes;
  for (const SizeExpr &size : input.sizes) {
    const SizeRange range = size.symbolRange();
    json::Object axis{{"low", range.low}, {"high", range.high}, {"step", range.step}};
    if (size.asSymbol())
      axis["symbol"] = size.asSymbol()->symbol;
    axes.push_back(std::move(axis));
  }
  return json::Object{{"name", jsonText(input.name)}, {"ranges", std::move(axes)}};
}

json::Value kernelToJson(const KernelReport &kernel) {
  json::Object rejected;
  for (const auto &[algorithm, reason] : kernel.rejected)
    rejected[algorithm] = reason;
  return json::Object{{"name", kernel.name},           {"nodes", jsonTexts(kernel.nodes)},
                      {"algorithm", kernel.algorithm}, {"rejected", std::move(rejected)},
                      {"result", kernel.result},       {"reads", json::Array(kernel.reads)},
                      {"schedule", kernel.schedule}};
}

json::Value bufferToJson(const BufferReport &buffer) {
  return json::Object{{"offset", buffer.offset},
                      {"bytes", buffer.bytes},
                      {"first", buffer.first},
                      {"last", buffer.last}};
}

} // namespace

void printText(llvm::raw_ostream &out, const Report &report) {
  printInterface(out, report);
  if (report.problems.empty())
    printPlan(out, report);
  printProblems(out, report);
}

void printProblems(llvm::raw_ostream &out, const Report &report) {
  if (!report.problems.empty())
    out << "Why it does not compile\n";
  for (const std::string &problem : report.problems)
    for (llvm::StringRef line : llvm::split(problem, '\n'))
      out << "  " << printable(line) << '\n';
}

json::Object toJson(const Report &report) {
  json::Object operators;
  for (const auto &[name, count] : report.model.operators)
    operators[jsonText(name).getAsString()->str()] = count;
  json::Object result{{"model", jsonText(llvm::sys::path::filename(report.modelPath))},
                      {"inputs", json::Array(llvm::map_range(report.model.inputs, valueToJson))},
                      {"outputs", json::Array(llvm::map_range(report.model.outputs, valueToJson))},
                      {"unknown_sizes", jsonTexts(unknownSizes(report))},
                      {"operators", std::move(operators)},
                      {"problems", jsonTexts(report.problems)}};
  if (!report.problems.empty())
    return result;
  result["target"] = report.target;
  result["kernels"] = json::Array(llvm::map_range(report.kernels, kernelToJson));
  result["ranges"] = json::Array(llvm::map_range(report.ranges, rangesToJson));
  if (!report.states.empty())
    result["states"] = json::Array(llvm::map_range(report.states, [](const StateReport &state) {
      json::Value entry = valueToJson(state.value);
      (*entry.getAsObject())["bytes"] = state.bytes;
      return entry;
    }));
  json::Array atBound;
  for (const KernelReport &kernel : report.kernels)
    if (kernel.isAtBound)
      atBound.push_back(json::Object{{"name", kernel.name}, {"nodes", jsonTexts(kernel.nodes)}});
  result["at_bound"] = std::move(atBound);
  result["memory"] =
      json::Object{{"arena_bytes", report.arenaBytes},
                   {"peak_live_bytes", report.peakLiveBytes},
                   {"buffers", json::Array(llvm::map_range(report.buffers, bufferToJson))}};
  return result;
}

void printPage(llvm::raw_ostream &out, const json::Value &report) {
  auto [head, rest] = pageFiles()[0].text.split("@REPORT@");
  auto [middle, tail] = rest.split("@SCRIPT@");
  // With no "<" in it, nothing in the data can end its script element.
  std::string data = llvm::formatv("{0}", report);
  out << head << llvm::join(llvm::split(data, '<'), "\\u003c") << middle;
  for (const EmbeddedFile &script : pageFiles().drop_front())
    out << script.text;
  out << tail;
}

} // namespace castnn::cli

// Prints each model as the tables of runtime/castnn_backend.h.
#include "targets/bundle/BundleFiles.h"
#include "targets/bundle/SourceText.h"
#include "targets/bundle/StringTables.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

namespace castnn {
namespace {

std::string printTensors(llvm::raw_ostream &os, const llvm::Twine &name,
                         llvm::ArrayRef<TensorInfo> tensors) {
  std::vector<std::string> rows;
  for (const TensorInfo &tensor : tensors)
    rows.push_back(llvm::formatv("{{{0}, {1}, {2}, {3}, {{{4}}, {5}, {6}}",
                                 cStringLiteral(tensor.name), maxBytesSource(tensor), tensor.dtype,
                                 tensor.shape.size(), llvm::iterator_range(tensor.shape),
                                 tensor.dependsOnData() ? 1 : 0, tensor.stateOutput.value_or(-1)));
  return printArray(os, "castnn_tensor_info", name, rows);
}

/// Returns its name.
std::string printInfo(llvm::raw_ostream &os, const Bundle &bundle, const BundleModel &model) {
  const std::string suffix = std::to_string(model.firstPlan);
  os << "// Name, bytes, type, rank, sizes, whether they depend on the data, and state output.\n";
  const std::string inputs = printTensors(os, "modelInputs" + suffix, model.inputs);
  const std::string outputs = printTensors(os, "modelOutputs" + suffix, model.outputs);
  std::vector<std::string> variants;
  for (const BundleVariant &variant : model.variants) {
    const bool only = model.variants.size() == 1;
    const std::string number = std::to_string(variant.number);
    const std::string planInputs =
        only ? inputs : printTensors(os, "inputs" + number, variant.inputs);
    const std::string planOutputs =
        only ? outputs : printTensors(os, "outputs" + number, variant.outputs);
    variants.push_back(llvm::formatv("{{{0}, {1}, {2}, {3}}", cStringLiteral(variant.plan->target),
                                     planInputs, planOutputs, variant.plan->arenaBytes));
  }
  printArray(os, "castnn_variant_info", "variants" + suffix, variants);
  os << llvm::formatv("constexpr castnn_model_info modelInfo{0} = {{\n"
                      "    \"{1}\", {2}, {3}, {4}, {5}, {6}, {7}, variants{0}, {8}, {9}};\n\n",
                      suffix, model.name.empty() ? bundle.name : model.name,
                      cStringLiteral(bundle.targets[0].name), model.inputs.size(),
                      model.outputs.size(), variants.size(), inputs, outputs, model.arenaBytes,
                      bundle.weightBytes);
  return "modelInfo" + suffix;
}

/// Returns the expression that points to it.
std::string printDecoder(llvm::raw_ostream &os, const BundleModel &model) {
  if (!model.decoder)
    return "nullptr";
  const std::string suffix = std::to_string(model.firstPlan);
  auto textOf = [](const SizeExpr &size) {
    const SizeRange range = size.symbolRange();
    return llvm::formatv("{{{0}, {1}, {2}, -1}", range.low, range.high, range.step).str();
  };
  std::vector<std::string> flags, phases;
  for (const bool isPerToken : model.perToken)
    flags.emplace_back(isPerToken ? "true" : "false");
  for (const BundleVariant &variant : model.variants)
    if (const std::optional<DecoderInfo> &own = variant.plan->decoder)
      phases.push_back("{" + textOf(own->length) + ", " + textOf(own->tokens) + "}");
  printArray(os, "bool", "isPerToken" + suffix, flags);
  os << "// For each plan, the tokens before a step and those of the step.\n";
  printArray(os, "Phase", "phases" + suffix, phases);
  os << llvm::formatv("constexpr Decoder decoder{0} = {{{1}, isPerToken{0}, phases{0}, {2}};\n",
                      suffix, model.decoder->capacity, model.decoder->fixed.size());
  return "&decoder" + suffix;
}

std::string stateRow(const castnn_runtime::State &state) {
  static constexpr const char *kinds[] = {"Cache", "Context", "Rewritten", "Swapped", "InPlace"};
  return llvm::formatv("{{State::{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}, {8}}", kinds[state.kind],
                       cStringLiteral(state.name), state.offset, state.spare, state.bytes,
                       state.rows, state.tokenBytes, state.input, state.output);
}

/// Differs between any two models that could give a saved state different meanings.
uint64_t identityOf(const Bundle &bundle, const BundleModel &model) {
  if (!model.hasState())
    return 0;
  std::string digests = std::to_string(bundle.fingerprint) + " " + model.name;
  auto add = [&](llvm::StringRef text) {
    digests += " " + std::to_string(llvm::xxh3_64bits(text));
  };
  for (const castnn_runtime::State &state : model.states)
    add(stateRow(state));
  for (const BundleVariant &variant : model.variants) {
    for (const SourceFile &file : variant.plan->sources)
      add(file.text);
    for (const DeviceKernel &kernel : variant.plan->deviceKernels)
      add(kernel.source);
  }
  return llvm::xxh3_64bits(digests);
}

} // namespace

void printModelTables(llvm::raw_ostream &os, const Bundle &bundle) {
  std::vector<std::string> rows;
  size_t progressCount = 0;
  for (const BundleModel &model : bundle.models) {
    const std::string info = printInfo(os, bundle, model);
    const std::string ranges = printRanges(os, model);
    const std::string decoder = printDecoder(os, model);
    std::vector<std::string> stateRows;
    llvm::append_range(stateRows, llvm::map_range(model.states, stateRow));
    const std::string states =
        printArray(os, "State", "modelStates" + llvm::Twine(model.firstPlan), stateRows);
    rows.push_back(llvm::formatv("{{&{0}, {1}, {2}, {3}, {4}, {{{5}, {6}}, {7}, {8:x}ULL, {9}}",
                                 info, model.firstPlan, model.planCount, ranges, decoder, states,
                                 stateRows.size(), progressCount, identityOf(bundle, model),
                                 printStrings(os, model)));
    printMetadata(os, model);
    progressCount += model.progressCount();
  }
  printArray(os, "Model", "models", rows);
  os << "\n";
}

} // namespace castnn

// Prints NAME.json, which describes the bundle to programs.
#include "targets/bundle/BundleFiles.h"

#include "compiler/support/JsonFile.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

namespace castnn {
namespace {

using llvm::json::OStream;

/// Prints an array whose entries take one line each.
template <typename Entry, typename Fields>
void printRows(OStream &json, llvm::StringRef key, const std::vector<Entry> &entries,
               Fields fields) {
  json.attributeArray(key, [&] {
    for (const Entry &entry : entries)
      json.rawValue([&](llvm::raw_ostream &os) {
        OStream row(os);
        row.object([&] { fields(row, entry); });
      });
  });
}

void printTensor(OStream &json, const TensorInfo &tensor) {
  json.attribute("name", jsonText(tensor.name));
  json.attribute("dtype", tensor.dtype);
  json.attribute("shape", tensor.shape);
  json.attribute("max_bytes", maxBytes(tensor));
  if (tensor.dependsOnData())
    json.attribute("data_dependent", true);
  if (tensor.stateOutput)
    json.attribute("state_output", *tensor.stateOutput);
  if (tensor.part)
    json.attributeObject("part", [&] {
      json.attribute("of", jsonText(tensor.part->whole));
      json.attribute("role", nameOf(tensor.part->role));
      if (tensor.part->role == PartRole::Joined)
        json.attribute("axis", tensor.part->axis);
    });
}

void printInput(OStream &json, const TensorInfo &input) {
  printTensor(json, input);
  if (!input.map.empty())
    json.attribute("map", jsonText(input.map));
  if (input.sizes.empty())
    return;
  json.attributeArray("ranges", [&] {
    for (const SizeExpr &size : input.sizes)
      json.object([&, range = size.symbolRange()] {
        json.attribute("low", range.low);
        json.attribute("high", range.high);
        json.attribute("step", range.step);
        if (size.asSymbol())
          json.attribute("symbol", size.asSymbol()->symbol);
      });
  });
}

void printOutput(OStream &json, const TensorInfo &output) {
  printTensor(json, output);
  if (!output.sizes.empty() && !output.dependsOnData())
    json.attribute("follows_inputs", true);
  if (output.absentAxes != 0)
    json.attribute("rank_varies", true);
  if (output.labels.empty())
    return;
  json.attributeArray("labels", [&] {
    for (const Label &label : output.labels) {
      const auto *text = std::get_if<std::string>(&label);
      json.value(text ? jsonText(*text) : std::get<int64_t>(label));
    }
  });
}

void printKernel(OStream &json, const OperationInfo &operation) {
  json.attribute("name", jsonText(operation.name));
  json.attribute("nodes", jsonTexts(operation.nodes));
  json.attribute("algorithm", operation.algorithm);
  json.attribute("flops", operation.flops);
  json.attribute("bytes_moved", operation.bytesMoved);
  if (operation.isAtBound)
    json.attribute("at_bound", true);
}

void printTarget(OStream &json, const Plan &plan, int64_t arenaBytes) {
  json.attribute("target", plan.target);
  json.attribute("cpu_features", plan.requiredFeatures);
  json.attribute("arena_bytes", arenaBytes);
}

void printVariant(OStream &json, const Plan &plan, int64_t arenaBytes,
                  const std::vector<TensorInfo> &inputs, const std::vector<TensorInfo> &outputs) {
  printTarget(json, plan, arenaBytes);
  if (llvm::any_of(plan.bindings, [](const Binding &each) { return each.symbols.size() == 1; }))
    json.attribute("sizes_from_data", true);
  printRows(json, "inputs", inputs, printInput);
  printRows(json, "outputs", outputs, printOutput);
  printRows(json, "kernels", plan.operations, printKernel);
}

void printState(OStream &json, const StateInfo &state) {
  printTensor(json, {.name = state.name, .dtype = state.dtype, .shape = state.shape});
  if (state.tokenAxis)
    json.attribute("token_axis", *state.tokenAxis);
  if (state.isRewritten)
    json.attribute("rewritten", true);
}

/// The steps that one of a decoder's plans takes.
void printPhase(OStream &json, const DecoderInfo &decoder) {
  auto print = [&](llvm::StringRef key, const SizeExpr &size) {
    json.attribute(key, llvm::json::Object{{"low", size.min()}, {"high", size.max()}});
  };
  print("length", decoder.length);
  print("tokens", decoder.tokens);
}

void printMetadata(OStream &json, const Metadata &metadata) {
  json.attributeObject("model", [&] {
    for (const auto &[key, member] : metadataTexts)
      json.attribute(key, jsonText(metadata.*member));
    json.attribute("version", metadata.version);
  });
  json.attributeObject("metadata", [&] {
    for (const auto &[key, value] : metadata.properties)
      json.attribute(*jsonText(key).getAsString(), jsonText(value));
  });
}

/// A model has the keys of a variant, with the first target and the largest sizes.
void printModel(OStream &json, const BundleModel &model) {
  const Plan &first = *model.variants[0].plan;
  printMetadata(json, first.metadata);
  printVariant(json, first, model.arenaBytes, model.inputs, model.outputs);
  if (first.dictionary)
    json.attribute("example_strings", jsonTexts(first.dictionary->examples));
  if (model.decoder)
    json.attributeObject("decoder", [&] {
      json.attribute("capacity", model.decoder->capacity);
      llvm::json::Array tokenInputs;
      for (size_t input = 0; input < model.inputs.size(); ++input)
        if (model.perToken[input])
          tokenInputs.push_back(input);
      json.attribute("token_inputs", std::move(tokenInputs));
      printRows(json, "states", model.decoder->states, printState);
    });
  if (model.variants.size() == 1 && model.name.empty())
    return;
  json.attributeArray("variants", [&] {
    for (const BundleVariant &variant : model.variants)
      json.object([&, &plan = *variant.plan] {
        if (plan.decoder)
          printPhase(json, *plan.decoder);
        printVariant(json, plan, plan.arenaBytes, variant.inputs, variant.outputs);
      });
  });
}

void printNamedModels(OStream &json, const Bundle &bundle) {
  printTarget(json, bundle.plans[0], bundle.arenaBytes);
  json.attributeArray("models", [&] {
    for (const BundleModel &model : bundle.models)
      json.object([&] {
        json.attribute("name", model.name);
        printModel(json, model);
      });
  });
}

} // namespace

std::string printManifest(const Bundle &bundle, llvm::ArrayRef<std::string> files) {
  std::string text;
  llvm::raw_string_ostream os(text);
  OStream json(os, 2);
  json.object([&] {
    json.attribute("format", 1);
    json.attribute("about", ownershipMark);
    json.attribute("name", bundle.name);
    json.attribute("precision", nameOf(bundle.precision));
    if (bundle.platform)
      json.attribute("platform", bundle.platform->name());
    json.attribute("weights", bundle.externalWeights ? "external" : "embedded");
    json.attribute("weight_bytes", bundle.weightBytes);
    json.attribute("weight_fingerprint", llvm::utohexstr(bundle.fingerprint, true, 16));
    json.attribute("workspace_bytes", bundle.workspaceBytes());
    if (bundle.namesModels())
      printNamedModels(json, bundle);
    else
      printModel(json, bundle.models.front());
    json.attribute("files", llvm::json::Array(std::set(files.begin(), files.end())));
  });
  return text + "\n";
}

std::string printInterface(const Bundle &bundle) {
  std::string text;
  llvm::raw_string_ostream os(text);
  OStream json(os);
  json.object([&] {
    json.attribute("name", bundle.name);
    json.attribute("weight_bytes", bundle.weightBytes);
    printRows(json, "models", bundle.models, [](OStream &row, const BundleModel &model) {
      row.attribute("name", model.name);
      row.attribute("prefix", model.prefix);
      printMetadata(row, model.variants[0].plan->metadata);
      printRows(row, "inputs", model.inputs, printInput);
      printRows(row, "outputs", model.outputs, printOutput);
      if (model.decoder)
        row.attribute("capacity", model.decoder->capacity);
    });
  });
  return text;
}

} // namespace castnn

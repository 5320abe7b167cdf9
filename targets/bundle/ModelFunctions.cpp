// The functions of the C API that each model has, for both the header and the source.
#include "targets/bundle/BundleFiles.h"
#include "targets/bundle/SourceText.h"
#include "targets/bundle/StringTables.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace castnn {
namespace {

struct Pattern {
  llvm::StringLiteral comment, signature, body;
};

constexpr Pattern infoPattern = {"Names, types, shapes and sizes, as in @name@.json.",
                                 "const castnn_model_info *@prefix@_info(void)",
                                 "return @runtime@models[@model@].info;"};

constexpr Pattern metadataPatterns[] = {
    {"What the ONNX file says about the model.",
     "const castnn_model_metadata *@prefix@_metadata(void)", "return &@runtime@@metadata@;"},
    {"One of its metadata_props. With no such key, data is NULL.",
     "castnn_string @prefix@_metadata_value(const char *key)",
     "return @runtime@metadataValue(@runtime@@metadata@, key);"}};

constexpr Pattern runPattern = {
    "Runs the model on dense, row-major buffers of the sizes above, aligned as their elements "
    "are.\n"
    "No output may overlap another buffer, except that a state may be its own input.",
    "castnn_status @prefix@_run(\n    @name@_session *session@parameters@)",
    "const void *const buffers[] = {@buffers@};\n  return @runner@runBuffers(@entered@, buffers);"};

constexpr Pattern tensorPatterns[] = {
    {"Checks the counts, each input's type, shape and size, and each output's capacity, and then "
     "runs\n"
     "the model. Sets each output's dtype, rank and dims. A failed run leaves the session "
     "usable.@note@",
     "castnn_status @prefix@_run_tensors(@tensors@)",
     "return @runner@runTensors(\n      @entered@, inputs, input_count, outputs, output_count);"},
    {"Sets each output's dtype, rank, dims and bytes as a run on inputs of these types and shapes "
     "needs\n"
     "them, and touches no data. An output whose size depends on the data gets its bound.",
     "castnn_status @prefix@_output_shapes(@tensors@)",
     "return @runner@outputShapes(\n      @entered@, inputs, input_count, outputs, output_count);"},
    {"The sizes that an axis of an input may have in a variant. With no such axis, high is below "
     "low.",
     "castnn_range @prefix@_input_range(size_t variant, size_t input, int32_t axis)",
     "return inputRange(@runtime@models[@model@], variant, input, axis);"}};

constexpr Pattern decoderPatterns[] = {
    {"The tokens that the session holds.", "int64_t @prefix@_length(const @name@_session *session)",
     "return @runner@length(reinterpret_cast<const Session *>(session), @model@);"},
    {"Keeps only the first tokens. 0 starts again.",
     "castnn_status @prefix@_truncate(@name@_session *session, int64_t tokens)",
     "return @runner@truncate(@entered@, tokens);"}};

constexpr Pattern statePatterns[] = {
    {"Saves the session's state into a buffer of at least state_bytes. Any session of this bundle "
     "can\n"
     "restore it, on any of its targets. A buffer that is short, damaged or foreign changes "
     "nothing.",
     "size_t @prefix@_state_bytes(const @name@_session *session)",
     "return stateBytes(reinterpret_cast<const Session *>(session), @model@);"},
    {"",
     "castnn_status @prefix@_save_state(\n    @name@_session *session, void *buffer, size_t bytes)",
     "return saveState(@entered@, buffer, bytes);"},
    {"",
     "castnn_status @prefix@_restore_state(\n"
     "    @name@_session *session, const void *buffer, size_t bytes)",
     "return restoreState(@entered@, buffer, bytes);"},
    {"Makes the state that of a new session.",
     "castnn_status @prefix@_reset_state(@name@_session *session)",
     "return resetState(@entered@);"}};

constexpr llvm::StringLiteral tensorParameters =
    "\n    @name@_session *session, const castnn_tensor *inputs, size_t input_count,"
    "\n    castnn_tensor *outputs, size_t output_count";

std::string noteOnState(const BundleModel &model) {
  if (model.decoder)
    return "\nIt appends its tokens to the session's, and leaves those as they were if it fails.";
  if (model.hasState())
    return "\nA state whose two sides have no data is the session's own. So are all states, if the"
           "\ncounts leave them out.";
  return "";
}

} // namespace

std::vector<ModelFunction> functionsOf(const Bundle &bundle, size_t number,
                                       llvm::ArrayRef<std::string> parameters) {
  const BundleModel &model = bundle.models[number];
  std::string list;
  for (auto [index, tensor] :
       llvm::enumerate(llvm::concat<const TensorInfo>(model.inputs, model.outputs)))
    list += llvm::formatv(",\n    {0}{1} *{2}", index < model.inputs.size() ? "const " : "",
                          cTypeName(tensor.dtype), parameters[index]);

  const std::string runtime = "CASTNN_NAMESPACE::";
  std::vector<std::pair<llvm::StringRef, std::string>> values = {
      {"prefix", model.prefix},
      {"name", bundle.name},
      {"model", std::to_string(number)},
      {"runtime", runtime},
      {"metadata", metadataSymbol(model)},
      {"runner", model.decoder      ? runtime + "decoding::"
                 : model.hasState() ? runtime + "streaming::"
                                    : ""},
      {"entered", runtime + "withModel(session, " + std::to_string(number) + ")"},
      {"tensors", fillIn(tensorParameters, {{"name", bundle.name}})},
      {"note", noteOnState(model)},
      {"parameters", list},
      {"buffers", parameters.empty() ? "nullptr" : llvm::join(parameters, ", ")}};
  std::vector<ModelFunction> functions;
  auto add = [&](llvm::ArrayRef<Pattern> patterns) {
    for (const Pattern &pattern : patterns)
      functions.push_back({fillIn(pattern.comment, values), fillIn(pattern.signature, values),
                           fillIn(pattern.body, values)});
  };
  add(infoPattern);
  add(metadataPatterns);
  if (model.hasFixedShapes())
    add(runPattern);
  add(tensorPatterns);
  if (model.decoder)
    add(decoderPatterns);
  if (model.hasState())
    add(statePatterns);

  // Where no other model could be meant, the state's functions also go without the model's name.
  if (!bundle.namesModels())
    return functions;
  values.front().second = bundle.name;
  if (model.decoder && llvm::count_if(bundle.models, std::mem_fn(&BundleModel::decoder)) == 1)
    add(decoderPatterns);
  if (model.hasState() && llvm::count_if(bundle.models, std::mem_fn(&BundleModel::hasState)) == 1)
    add(statePatterns);
  return functions;
}

} // namespace castnn

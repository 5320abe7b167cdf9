#include "targets/bundle/WasmModules.h"

#include "compiler/support/Errors.h"
#include "compiler/support/JsonFile.h"
#include "targets/bundle/BundleFiles.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/Wasm.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/LEB128.h"

namespace castnn {
namespace {

llvm::Error appendSection(const std::string &module, llvm::StringRef name, llvm::StringRef data) {
  std::error_code error;
  llvm::raw_fd_ostream os(module, error, llvm::sys::fs::OF_Append);
  if (!error) {
    os << static_cast<char>(llvm::wasm::WASM_SEC_CUSTOM);
    llvm::encodeULEB128(llvm::getULEB128Size(name.size()) + name.size() + data.size(), os);
    llvm::encodeULEB128(name.size(), os);
    os << name << data;
    os.close();
    error = os.error();
    os.clear_error();
  }
  return error ? llvm::createFileError(module, error) : llvm::Error::success();
}

/// A member of a TypeScript type. Its strings are JSON's, but end at Unicode's two separators.
std::string member(const TensorInfo &tensor, bool isOptional, llvm::StringRef wrapper) {
  std::string name = llvm::formatv("{0}", jsonText(tensor.name));
  name = llvm::join(llvm::split(name, "\u2028"), "\\u2028");
  name = llvm::join(llvm::split(name, "\u2029"), "\\u2029");
  return llvm::formatv("    {0}{1}: {2}<\"{3}\">;\n", name, isOptional ? "?" : "", wrapper,
                       typeName(tensor.dtype));
}

std::string typeOf(const BundleModel &model) {
  std::string inputs, outputs;
  std::vector<bool> isState(model.outputs.size());
  for (const TensorInfo &input : model.inputs) {
    inputs += member(input, input.stateOutput.has_value(), "Input");
    if (input.stateOutput)
      isState[*input.stateOutput] = true;
  }
  for (auto [number, output] : llvm::enumerate(model.outputs))
    outputs += member(output, isState[number], "Tensor");
  return "Runnable<\n  {\n" + inputs + "  },\n  {\n" + outputs + "  }\n>" +
         (model.hasState() ? " & Stateful" : "") + (model.decoder ? " & Decoder" : "");
}

std::string typeOf(const Bundle &bundle) {
  if (!bundle.namesModels())
    return typeOf(bundle.models.front());
  std::string members;
  for (const BundleModel &model : bundle.models)
    members += "readonly " + model.name + ": " + typeOf(model) + ";\n";
  return "{\n" + members + "}";
}

} // namespace

Command wasmLinkFlags(const Bundle &bundle) {
  Command flags = {"-s", "-mexec-model=reactor", "-Wl,-z,stack-size=1048576"};
  auto add = [&](const std::string &prefix, std::initializer_list<const char *> functions) {
    for (const char *function : functions)
      flags.push_back("-Wl,--export=" + prefix + "_" + function);
  };
  add(bundle.name, {"workspace_bytes", "create", "error"});
  for (const BundleModel &model : bundle.models) {
    add(model.prefix, {"output_shapes", "run_tensors"});
    if (model.decoder)
      add(model.prefix, {"length", "truncate"});
    if (model.hasState())
      add(model.prefix, {"state_bytes", "save_state", "restore_state", "reset_state"});
  }
  return flags;
}

llvm::Error finishWasmModules(const Bundle &bundle, llvm::ArrayRef<std::string> modules,
                              Staging &staging) {
  const std::string interface = printInterface(bundle);
  for (const std::string &module : modules)
    TRY(appendSection(module, "castnn", interface));

  // Bundlers find a file by this very form.
  auto url = [](bool exists, const std::string &file) {
    return exists ? "new URL(\"./" + file + "\", import.meta.url)" : "null";
  };
  auto write = [&](llvm::StringRef suffix, llvm::StringRef marker, const std::string &own) {
    return staging.write(bundle.name + suffix.str(), [&](llvm::raw_ostream &os) {
      const auto [before, after] = runtimeFile("castnn_loader" + suffix.str()).split(marker);
      os << "// " << ownershipMark << ", which will overwrite any change.\n"
         << before << own << after;
    });
  };
  TRY(write(".mjs", "/* files */",
            llvm::formatv("\n  wasm: {0},\n  relaxed: {1},\n  weights: {2},\n",
                          url(true, bundle.name + ".wasm"),
                          url(bundle.hasRelaxedSimd(), bundle.name + ".relaxed.wasm"),
                          url(bundle.weightBytes > 0, bundle.weightsFile()))));
  return write(".d.mts", "/* model */ unknown", typeOf(bundle));
}

} // namespace castnn

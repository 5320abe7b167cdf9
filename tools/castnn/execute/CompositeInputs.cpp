// The part of `Inputs` that deals with sequences and optionals.
#include "tools/castnn/execute/Inputs.h"

#include "compiler/support/Errors.h"

using llvm::Error;

namespace castnn::cli {

/// Compiles a sequence for the items of `value`, unless the options give it a form.
static void adoptItems(const onnx::ValueInfo &input, const Composite &value,
                       ImportOptions &import) {
  const PortPart item{input.name, PartRole::Item};
  if (import.shapes.contains(input.name) || import.shapes.contains(item.portName()) ||
      import.shapes.contains(PortPart{input.name, PartRole::Sizes}.portName()))
    return;
  if (value.tensors.empty())
    import.shapes[input.name] = {0};
  for (auto [number, tensor] : llvm::enumerate(value.tensors))
    import.shapes[item.portName(number)].assign(tensor.shape.begin(), tensor.shape.end());
}

llvm::Expected<std::vector<onnx::InputPort>>
Inputs::choosePorts(llvm::ArrayRef<onnx::ValueInfo> declared, ImportOptions &import) {
  ImportOptions withFiles = import;
  for (const auto &[name, shape] : givenShapes())
    withFiles.shapes.try_emplace(name, shape.begin(), shape.end());
  std::vector<onnx::InputPort> ports;
  for (const onnx::ValueInfo &input : declared)
    llvm::append_range(ports, onnx::portsOf(input, withFiles));
  std::erase_if(ports, [&](const auto &port) { return import.consts.contains(port.name); });
  TRY(assignNames(ports));

  for (const onnx::ValueInfo &input : declared) {
    const auto file = std::ranges::find(given, input.name, &Given::name);
    if (file == given.end() || !file->composite)
      continue;
    if (input.isOptional && !file->composite->holdsValue) {
      // Its sizes may be unknown, and then do not matter.
      import.consts[PortPart{input.name, PartRole::Present}.portName()] = "false";
      std::erase_if(import.shapes, [&](const auto &shape) {
        return llvm::any_of(ports, [&](const onnx::InputPort &port) {
          return port.name == shape.first && port.wholeName() == input.name;
        });
      });
      given.erase(file);
    } else if (input.isSequence) {
      adoptItems(input, *file->composite, import);
    } else if (file->composite->tensors.size() == 1) {
      file->tensor = file->composite->tensors.front();
      file->composite.reset();
    }
  }
  return ports;
}

Error Inputs::spreadComposite(llvm::ArrayRef<TensorInfo> parts) {
  const std::string &whole = parts.front().part->whole;
  auto hasOwnFile = [&](const TensorInfo &part) { return hasFile(part.name); };
  Given source{.composite = Composite()};
  llvm::ArrayRef<TensorInfo> filled = parts;
  if (const Given *file = find(whole); file && file->composite) {
    source = *file;
    std::erase_if(given, [&](const Given &input) { return input.name == whole; });
    if (llvm::any_of(parts, hasOwnFile))
      return makeError("input '{0}' is given as a whole, and in parts too", whole);
  } else if (parts.front().part->role != PartRole::Present) {
    return Error::success();
  } else if (const Given *flag = find(parts.front().name)) {
    if (flag->tensor.bytes.data == llvm::StringRef("", 1))
      for (const TensorInfo &part : parts)
        unusedParts.insert(part.name);
    return Error::success();
  } else if (randomByDefault || llvm::any_of(parts, hasOwnFile)) {
    source.composite->holdsValue = true;
    filled = parts.take_front();
  }
  const auto tensors = TRY(errorAt(source.path, spreadOverParts(*source.composite, filled)));
  for (auto [part, tensor] : llvm::zip_equal(filled, tensors))
    if (tensor)
      given.push_back({part.name, source.path, *tensor});
    else
      unusedParts.insert(part.name);
  return Error::success();
}

} // namespace castnn::cli

#include "compiler/import/onnx/InputPorts.h"

#include "llvm/Support/FormatVariadic.h"

namespace castnn::onnx {

using Dimensions = std::optional<std::vector<Dimension>>;

static bool isFixedAsAbsent(const InputPort &flag, const ImportOptions &options) {
  auto text = options.consts.find(flag.name);
  std::string byte;
  return text != options.consts.end() && appendNumber(byte, DType::Bool, text->second) &&
         byte.front() == 0;
}

/// `--shape x=0` is an empty sequence of any items.
static Dimensions stackShape(const ValueInfo &input, const ImportOptions &options) {
  auto given = options.shapes.find(input.name);
  if (!input.shape || (given != options.shapes.end() && given->second == ShapeRange{0}))
    return std::nullopt;
  Dimensions shape = input.shape;
  shape->insert(shape->begin(), Dimension());
  return shape;
}

/// The first axis whose size the model leaves open, or else the very first. Its size in `shape`
/// becomes unknown, since it is that of all the items together.
static int64_t openJoinedAxis(Dimensions &shape) {
  if (!shape || shape->empty())
    return 0;
  auto open = llvm::find_if(*shape, [](const Dimension &dim) { return dim.size < 0; });
  int64_t axis = open == shape->end() ? 0 : open - shape->begin();
  (*shape)[axis] = Dimension();
  return axis;
}

std::vector<InputPort> portsOf(const ValueInfo &input, const ImportOptions &options) {
  if (!input.isComposite())
    return {{input}};
  std::vector<InputPort> ports;
  auto add = [&](PartRole role, DType dtype, Dimensions shape, size_t item = 0) {
    PortPart part{input.name, role};
    if (role == PartRole::Joined)
      part.axis = openJoinedAxis(shape);
    ports.push_back({{.name = part.portName(item), .dtype = dtype, .shape = shape}, part});
  };
  auto isGiven = [&](PartRole role, size_t item = 0) {
    std::string name = PortPart{input.name, role}.portName(item);
    return options.shapes.contains(name) || options.consts.contains(name);
  };

  if (input.isOptional) {
    add(PartRole::Present, DType::Bool, std::vector<Dimension>());
    if (isFixedAsAbsent(ports.back(), options))
      return ports;
  }
  if (!input.isSequence) {
    add(PartRole::Value, input.dtype, input.shape);
  } else if (isGiven(PartRole::Item)) {
    // A size's name does not make it the same in all the items.
    for (size_t item = 0; isGiven(PartRole::Item, item); ++item)
      add(PartRole::Item, input.dtype, std::nullopt, item);
  } else if (isGiven(PartRole::Sizes)) {
    add(PartRole::Joined, input.dtype, input.shape);
    add(PartRole::Sizes, DType::Int64, std::vector<Dimension>(1));
  } else {
    add(PartRole::Stack, input.dtype, stackShape(input, options));
  }
  return ports;
}

std::string noteOnStack(const InputPort &stack) {
  return llvm::formatv("input '{0}' is a sequence, and its first size counts the items; if they "
                       "differ in shape, name each in a --shape of its own, as '{0}[0]', '{0}[1]' "
                       "and so on",
                       stack.name);
}

} // namespace castnn::onnx

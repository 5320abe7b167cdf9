#include "compiler/import/control/CompositeOutputs.h"

#include "compiler/import/control/Branches.h"
#include "compiler/import/control/PackedItems.h"

#include <set>

namespace castnn::onnx {
namespace {

/// The parts that serve every value which an output may have.
class Layout {
public:
  Layout(TensorBuilder &builder, const Datum &output) : builder(builder) { survey(output); }

  bool isComposite() const { return mayBeAbsent || !sequences.empty(); }
  Error choose(const std::string &name, DType declared);
  /// A value for each part.
  Expected<Results> split(const Datum &output);

  std::vector<PortPart> parts;

private:
  /// Of a part's tensor, for the runs that have none.
  struct Form {
    DType dtype;
    int64_t rank;
  };

  void survey(const Datum &output);
  Error choosePacked(const std::string &name, const PackedItems &example);
  void add(PortPart part, Form form) {
    parts.push_back(std::move(part));
    forms.push_back(form);
  }
  Expected<Tensors> packedParts(const Sequence &sequence);
  Tensor sizesOfItems(const Tensor &ends);

  TensorBuilder &builder;
  bool mayBeAbsent = false;
  Tensor anyTensor;
  std::vector<const Sequence *> sequences;
  std::vector<Form> forms;
  bool isPacked = false;
  std::optional<int64_t> raggedAxis;
};

void Layout::survey(const Datum &output) {
  if (const auto *fork = std::get_if<Fork>(&output)) {
    survey(fork->side(true));
    survey(fork->side(false));
  } else if (const auto *sequence = std::get_if<Sequence>(&output)) {
    sequences.push_back(sequence);
  } else if (const auto *tensor = std::get_if<Tensor>(&output)) {
    anyTensor = *tensor;
  } else {
    mayBeAbsent = true;
  }
}

Error Layout::choosePacked(const std::string &name, const PackedItems &example) {
  auto axisOf = [](const PackedItems &items) {
    return items.ends ? std::optional(items.axis) : std::nullopt;
  };
  isPacked = true;
  raggedAxis = axisOf(example);
  for (const Sequence *sequence : sequences)
    if (sequence->packed && axisOf(*sequence->packed) != raggedAxis)
      return makeError("its branches give sequences whose lengths vary, and whose items differ "
                       "along other axes in one than in the other");
  Form form{example.joined.dtype, example.joined.rank()};
  add({name, raggedAxis ? PartRole::Joined : PartRole::Stack, raggedAxis.value_or(0)}, form);
  if (raggedAxis)
    add({name, PartRole::Sizes}, {DType::Int64, 1});
  return Error::success();
}

Error Layout::choose(const std::string &name, DType declared) {
  if (anyTensor && !sequences.empty())
    return makeError("one branch gives a tensor and the other a sequence");
  if (mayBeAbsent)
    add({name, PartRole::Present}, {DType::Bool, 0});
  if (anyTensor)
    add({name, PartRole::Value}, {anyTensor.dtype, anyTensor.rank()});
  if (sequences.empty())
    return Error::success();

  std::set<size_t> lengths;
  const Sequence *longest = sequences.front();
  for (const Sequence *sequence : sequences) {
    if (sequence->packed)
      return choosePacked(name, *sequence->packed);
    lengths.insert(sequence->items.size());
    longest = sequence->items.size() > longest->items.size() ? sequence : longest;
  }
  for (const Tensor &item : longest->items)
    add({name, PartRole::Item}, {item.dtype, item.rank()});
  if (lengths.size() > 1)
    add({name, PartRole::Length}, {DType::Int64, 0});
  if (longest->items.empty())
    add({name, PartRole::Stack},
        {isInteger(declared) || isFloat(declared) || declared == DType::Bool ? declared
                                                                             : DType::Float,
         1});
  return Error::success();
}

Tensor Layout::sizesOfItems(const Tensor &ends) {
  return builder.map(DType::Int64, ends.sizes(), [&](ElementBuilder &b) {
    Val start = ends.read(b, b.index(0) - 1, toInt64(b, 0));
    return ends.read(b) - start;
  });
}

Expected<Tensors> Layout::packedParts(const Sequence &sequence) {
  if (!sequence.packed && sequence.items.empty())
    return Tensors();
  PackedItems items = TRY(pack(builder, sequence, raggedAxis));
  if (!raggedAxis)
    return Tensors{TRY(stackOf(builder, items))};
  return Tensors{items.joined, sizesOfItems(items.ends)};
}

Expected<Results> Layout::split(const Datum &output) {
  if (const auto *fork = std::get_if<Fork>(&output))
    return buildBranch(builder, flagOf(builder, fork->condition),
                       [&](bool side) { return split(fork->side(side)); });
  Tensors tensors;
  if (mayBeAbsent)
    tensors.push_back(
        builder.fill(DType::Bool, {}, std::holds_alternative<std::monostate>(output) ? 0 : 1));
  if (const auto *tensor = std::get_if<Tensor>(&output))
    tensors.push_back(*tensor);
  const auto *sequence = std::get_if<Sequence>(&output);
  if (sequence && isPacked)
    llvm::append_range(tensors, TRY(packedParts(*sequence)));
  else if (sequence)
    llvm::append_range(tensors, sequence->items);
  for (const Form &form : ArrayRef(forms).drop_front(tensors.size()))
    tensors.push_back(builder.fill(form.dtype, Shape(form.rank, 0), 0));
  if (sequence && parts.back().role == PartRole::Length)
    tensors.back() = builder.integerConstant(DType::Int64, {}, std::ssize(sequence->items));
  return Results(tensors);
}

} // namespace

Expected<std::vector<OutputPort>> portsOfOutput(TensorBuilder &builder, const std::string &name,
                                                const Datum &output, DType declared) {
  Layout layout(builder, output);
  if (!layout.isComposite())
    return std::vector<OutputPort>{{name, output}};
  if (name.empty())
    return makeError("it has no name");
  TRY(layout.choose(name, declared));
  Results values = TRY(layout.split(output));
  std::vector<OutputPort> ports;
  size_t item = 0;
  for (auto [part, value] : llvm::zip_equal(layout.parts, values))
    ports.push_back({part.portName(part.role == PartRole::Item ? item++ : 0), value, part});
  return ports;
}

} // namespace castnn::onnx

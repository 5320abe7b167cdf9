// Sequences and optionals. They exist only while importing, and leave nothing in the IR.
#include "compiler/import/onnx/Limits.h"
#include "compiler/import/operators/Loops.h"
#include "compiler/import/operators/RangedOperands.h"
#include "compiler/import/operators/Slicing.h"

namespace castnn::onnx {
namespace {

Expected<Results> sequenceConstruct(Node &node) {
  Tensors items = node.inputs();
  return Sequence{{items.begin(), items.end()}};
}

Expected<Results> sequenceLength(Node &node) {
  return node.integerConstant(DType::Int64, {}, std::ssize(node.sequence(0).items));
}

/// Operand `index` as a position from 0 to `last`, which is also its default.
Expected<int64_t> positionIn(Node &node, size_t index, int64_t last) {
  int64_t length = std::ssize(node.sequence(0).items);
  int64_t given = TRY(node.knownInteger(index, last));
  int64_t position = given < 0 ? given + length : given;
  if (position < 0 || position > last)
    return makeError("position {0} is out of range for a sequence of {1}", given, length);
  return position;
}

Expected<Results> sequenceAt(Node &node) {
  const std::vector<Tensor> &items = node.sequence(0).items;
  return items[TRY(positionIn(node, 1, std::ssize(items) - 1))];
}

Expected<Results> sequenceInsert(Node &node) {
  std::vector<Tensor> items = node.sequence(0).items;
  items.insert(items.begin() + TRY(positionIn(node, 2, std::ssize(items))), node.input(1));
  return Sequence{items};
}

Expected<Results> sequenceErase(Node &node) {
  std::vector<Tensor> items = node.sequence(0).items;
  items.erase(items.begin() + TRY(positionIn(node, 1, std::ssize(items) - 1)));
  return Sequence{items};
}

Expected<Results> splitToSequence(Node &node) {
  Tensor x = node.input(0);
  Tensor split = node.input(1);
  int64_t axis = TRY(node.axis("axis", 0, x.rank()));
  Sizes lengths = TRY(symbolicSizes(node, 1));
  if (!split || split.rank() == 0) {
    SizeExpr each = split ? lengths.pop_back_val().expr() : 1;
    if (each.max() < 1)
      return makeError("the length of a part must be positive");
    node.requireMargin(each - 1, "the length of a part is 0");
    SizeExpr whole = x.size(axis).expr();
    each = min(each, maxElements);
    SizeRange count = ceilDiv(whole, each).range();
    if (count.varies())
      return makeError("the length of the sequence would follow a size of {0}; give that size one "
                       "value, or a list of values, in place of its range",
                       x.str());
    for (int64_t part = 0; part < std::min(count.low, maxNodes + 1); ++part)
      lengths.push_back(node.sizeOf(min(whole - each * part, each)));
  }
  TRY(node.countAsNodes(lengths.size()));
  Sequence parts;
  for (const Tensor &part : TRY(splitRangedAxis(node, x, axis, lengths)))
    parts.items.push_back(split || node.flag("keepdims", true) ? part : node.pick(part, axis, 0));
  return parts;
}

Expected<Results> concatFromSequence(Node &node) {
  const std::vector<Tensor> &items = node.sequence(0).items;
  if (items.empty())
    return makeError("the sequence is empty");
  TRY(node.require("axis"));
  if (node.flag("new_axis"))
    return stack(node, items, TRY(node.axis("axis", 0, items[0].rank() + 1)));
  return node.concat(items, TRY(node.axis("axis", 0, items[0].rank())));
}

Expected<Results> sequenceMap(Node &node) {
  const Graph *body = TRY(node.subgraph("body"));
  size_t length = node.sequence(0).items.size();
  Results results(body->outputs.size(), Sequence());
  for (size_t position = 0; position < length; ++position) {
    Results arguments(node.operands());
    for (Datum &argument : arguments) {
      if (auto *sequence = std::get_if<Sequence>(&argument)) {
        if (sequence->items.size() != length)
          return makeError("the sequences differ in length");
        argument = Tensor(sequence->items[position]);
      }
    }
    for (auto [list, item] : llvm::zip_equal(results, TRY(node.inlineGraph(*body, arguments)))) {
      if (!std::holds_alternative<Tensor>(item))
        return makeError("the body must give tensors");
      std::get<Sequence>(list).items.push_back(std::get<Tensor>(item));
    }
  }
  return results;
}

bool holdsElement(const Node &node) {
  return !node.operands().empty() && !std::holds_alternative<std::monostate>(node.operands()[0]);
}

Expected<Results> optional(Node &node) {
  return Results{holdsElement(node) ? node.operands()[0] : Datum()};
}

Expected<Results> optionalHasElement(Node &node) {
  return node.fill(DType::Bool, {}, holdsElement(node) ? 1 : 0);
}

Expected<Results> optionalGetElement(Node &node) {
  if (!holdsElement(node))
    return makeError("the optional is empty");
  return optional(node);
}

constexpr llvm::StringLiteral knownPosition = "Constant `position`";

constexpr Operator operators[] = {
    {"ConcatFromSequence", 11, "S", "axis new_axis", concatFromSequence, Bounded::Yes},
    {"Optional", 15, "|?", "type", optional, Bounded::Yes},
    {"OptionalGetElement", 15, "?", "", optionalGetElement, Bounded::Yes},
    {"OptionalHasElement", 15, "|?", "", optionalHasElement, Bounded::Yes},
    {"SequenceAt", 11, "Si", "", sequenceAt, Bounded::Yes, knownPosition},
    {"SequenceConstruct", 11, "T*", "", sequenceConstruct, Bounded::Yes},
    {"SequenceEmpty", 11, "", "dtype", sequenceConstruct},
    {"SequenceErase", 11, "S|i", "", sequenceErase, Bounded::Yes, knownPosition},
    {"SequenceInsert", 11, "ST|i", "", sequenceInsert, Bounded::Yes, knownPosition},
    {"SequenceLength", 11, "S", "", sequenceLength, Bounded::Yes},
    {"SequenceMap", 17, "S|?*", "body", sequenceMap, Bounded::Yes},
    {"SplitToSequence", 11, "T|i", "axis keepdims", splitToSequence, Bounded::Yes,
     "Constant or ranged `split`, which gives a fixed number of parts"},
};

} // namespace

ArrayRef<Operator> sequenceOperators() { return operators; }

} // namespace castnn::onnx

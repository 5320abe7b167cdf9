// The operators on sequences and optionals, which exist only while importing.
#include "compiler/import/control/Loops.h"
#include "compiler/import/control/PackedItems.h"
#include "compiler/import/onnx/Limits.h"
#include "compiler/import/operators/RangedOperands.h"
#include "compiler/import/operators/Slicing.h"

namespace castnn::onnx {
namespace {

Expected<Results> sequenceConstruct(Node &node) {
  Tensors items = node.inputs();
  return Sequence{{items.begin(), items.end()}};
}

Expected<Results> sequenceLength(Node &node) {
  const Sequence &sequence = node.sequence(0);
  SizeExpr packed = sequence.packed ? sequence.packed->count().expr() : 0;
  return node.integerTensor(DType::Int64, {}, packed + std::ssize(sequence.items));
}

/// Operand `index` as a position from 0 to `last`, which is also its default.
Expected<int64_t> positionIn(Node &node, size_t index, int64_t last) {
  int64_t length = std::ssize(node.sequence(0).items);
  if (node.sequence(0).packed && (node.input(index) || last < 0))
    return makeError("a sequence whose length varies can only grow at its end");
  int64_t given = TRY(node.knownInteger(index, last));
  int64_t position = given < 0 ? given + length : given;
  if (position < 0 || position > last)
    return makeError("position {0} is out of range for a sequence of {1}", given, length);
  return position;
}

Expected<PackedItems> packAll(Node &node, const Sequence &sequence) {
  if (!sequence.packed && sequence.items.empty())
    return makeError("the sequence is empty");
  return pack(node, sequence, sequence.packed ? std::nullopt : TRY(raggedAxisOf(sequence.items)));
}

Expected<Results> sequenceAt(Node &node) {
  const Sequence &sequence = node.sequence(0);
  Tensor position = TRY(node.scalar(1));
  Interval range = TRY(node.ranges(position))[0];
  if (!sequence.packed && range.min == range.max)
    return sequence.items[TRY(positionIn(node, 1, std::ssize(sequence.items) - 1))];
  return itemAt(node, TRY(packAll(node, sequence)), position);
}

Expected<Results> sequenceInsert(Node &node) {
  Sequence sequence = node.sequence(0);
  std::vector<Tensor> &items = sequence.items;
  items.insert(items.begin() + TRY(positionIn(node, 2, std::ssize(items))), node.input(1));
  return sequence;
}

Expected<Results> sequenceErase(Node &node) {
  Sequence sequence = node.sequence(0);
  std::vector<Tensor> &items = sequence.items;
  items.erase(items.begin() + TRY(positionIn(node, 1, std::ssize(items) - 1)));
  return sequence;
}

/// Parts of `each` positions, whose number varies. The last may be shorter.
PackedItems splitEvenly(Node &node, const Tensor &x, int64_t axis, const SizeExpr &each) {
  SizeExpr whole = x.size(axis).expr();
  Tensor ends = node.map(DType::Int64, {node.sizeOf(ceilDiv(whole, each))}, [&](ElementBuilder &b) {
    Val end = toInt64(b, b.index(0) + 1) * toInt64(b, b.size(each));
    return min(end, toInt64(b, b.size(whole)));
  });
  return {x, axis, ends, {isSame(whole % each, 0) ? each.min() : 1, each.max()}};
}

Expected<Results> splitToSequence(Node &node) {
  Tensor x = node.input(0);
  Tensor split = node.input(1);
  int64_t axis = TRY(node.axis("axis", 0, x.rank()));
  if (split && split.rank() == 1 && split.elementCount() > 0 &&
      (split.isBounded() || (!node.isConstant(split) && split.dim(0) > maxRank)))
    return Sequence{{}, splitByLengths(node, x, axis, split)};
  Sizes lengths = TRY(node.givenSizes(1, split && split.rank() == 1 ? x.dim(axis) : maxElements));
  if (!split || split.rank() == 0) {
    SizeExpr each = split ? lengths.pop_back_val().expr() : 1;
    if (each.max() < 1)
      return makeError("the length of a part must be positive");
    node.requireMargin(each - 1, "the length of a part is 0");
    SizeExpr whole = x.size(axis).expr();
    each = min(each, maxElements);
    SizeRange count = ceilDiv(whole, each).range();
    if (count.varies())
      return Sequence{{},
                      split || node.flag("keepdims", true) ? splitEvenly(node, x, axis, each)
                                                           : PackedItems{x, axis}};
    for (int64_t part = 0; part < std::min(count.low, maxNodes + 1); ++part)
      lengths.push_back(node.sizeOf(min(whole - each * part, each)));
  }
  TRY(node.countAsNodes(lengths.size()));
  Sequence parts;
  for (const Tensor &part : TRY(splitRangedAxis(node, x, axis, lengths)))
    parts.items.push_back(split || node.flag("keepdims", true) ? part : node.pick(part, axis, 0));
  return parts;
}

Expected<Results> concatPacked(Node &node, const PackedItems &items) {
  int64_t rank = items.joined.rank() - (items.ends ? 0 : 1);
  int64_t axis = TRY(node.axis("axis", 0, rank + (node.flag("new_axis") ? 1 : 0)));
  if (items.ends && axis == items.axis && !node.flag("new_axis"))
    return items.joined;
  Tensor x = node.moveAxis(TRY(stackOf(node, items)), 0, axis);
  if (node.flag("new_axis"))
    return x;
  Sizes sizes = x.sizes();
  return node.reshape(x, sizes.slice(0, axis) + Sizes{node.count(sizes.slice(axis, axis + 2))} +
                             sizes.slice(axis + 2));
}

Expected<Results> concatFromSequence(Node &node) {
  const std::vector<Tensor> &items = node.sequence(0).items;
  TRY(node.require("axis"));
  if (node.sequence(0).packed)
    return concatPacked(node, TRY(packAll(node, node.sequence(0))));
  if (items.empty())
    return makeError("the sequence is empty");
  if (node.flag("new_axis"))
    return stack(node, items, TRY(node.axis("axis", 0, items[0].rank() + 1)));
  return node.concat(items, TRY(node.axis("axis", 0, items[0].rank())));
}

/// Runs SequenceMap's body on one item of each sequence, and appends what it gives to `lists`.
Expected<Results> mapItems(Node &node, Results lists, function_ref<Expected<Tensor>(size_t)> item) {
  Results arguments(node.operands());
  for (auto [number, argument] : llvm::enumerate(arguments))
    if (std::holds_alternative<Sequence>(argument))
      argument = TRY(item(number));
  Results outputs = TRY(node.inlineGraph(*TRY(node.subgraph("body")), arguments));
  for (auto [list, output] : llvm::zip_equal(lists, outputs)) {
    if (!std::holds_alternative<Tensor>(output))
      return makeError("the body must give tensors");
    std::get<Sequence>(list).items.push_back(std::get<Tensor>(output));
  }
  return lists;
}

/// As a loop, for sequences whose length varies.
Expected<Results> mapPacked(Node &node, const Results &empty) {
  std::map<size_t, PackedItems> packed;
  std::optional<Size> length;
  for (auto [number, operand] : llvm::enumerate(node.operands())) {
    if (!std::holds_alternative<Sequence>(operand))
      continue;
    Size count = (packed[number] = TRY(packAll(node, node.sequence(number)))).count();
    length = node.unify(length.value_or(count), count);
    if (!length)
      return makeError("the sequences differ in length");
  }
  auto trip = [&](const Trip &now, const Results &lists) -> Expected<TripResults> {
    auto item = [&](size_t number) { return itemAt(node, packed[number], tripNumber(node, now)); };
    return TripResults{TRY(mapItems(node, lists, item))};
  };
  return buildLoop(node, {length.value_or(0), empty, trip});
}

Expected<Results> sequenceMap(Node &node) {
  Results lists(TRY(node.subgraph("body"))->outputs.size(), Sequence());
  auto anySequence = [&](function_ref<bool(const Sequence &)> holds) {
    return llvm::any_of(node.operands(), [&](const Datum &operand) {
      return std::holds_alternative<Sequence>(operand) && holds(std::get<Sequence>(operand));
    });
  };
  if (anySequence([](const Sequence &x) { return x.packed.has_value(); }))
    return mapPacked(node, lists);
  size_t length = node.sequence(0).items.size();
  if (anySequence([&](const Sequence &x) { return x.items.size() != length; }))
    return makeError("the sequences differ in length");
  for (size_t position = 0; position < length; ++position)
    lists = TRY(mapItems(node, std::move(lists),
                         [&](size_t number) { return node.sequence(number).items[position]; }));
  return lists;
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

constexpr llvm::StringLiteral knownPosition = "Constant `position`; none if the length varies";

constexpr Operator operators[] = {
    {"ConcatFromSequence", 11, "S", "axis new_axis", concatFromSequence},
    {"Optional", 15, "|?", "type", optional},
    {"OptionalGetElement", 15, "?", "", optionalGetElement},
    {"OptionalHasElement", 15, "|?", "", optionalHasElement},
    {"SequenceAt", 11, "Si", "", sequenceAt,
     "Unless `position` is constant, the items may differ along one axis at most"},
    {"SequenceConstruct", 11, "T*", "", sequenceConstruct},
    {"SequenceEmpty", 11, "", "dtype", sequenceConstruct},
    {"SequenceErase", 11, "S|i", "", sequenceErase, knownPosition},
    {"SequenceInsert", 11, "ST|i", "", sequenceInsert, knownPosition},
    {"SequenceLength", 11, "S", "", sequenceLength},
    {"SequenceMap", 17, "S|?*", "body", sequenceMap,
     "If the length varies, the items may differ along one axis at most"},
    {"SplitToSequence", 11, "T|i", "axis keepdims", splitToSequence},
};

} // namespace

ArrayRef<Operator> sequenceOperators() { return operators; }

} // namespace castnn::onnx

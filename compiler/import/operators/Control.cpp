// If, Loop and Scan: folded where the constants allow it, and run otherwise.
#include "compiler/import/control/Branches.h"
#include "compiler/import/control/Conditions.h"
#include "compiler/import/control/Loops.h"
#include "compiler/import/onnx/Limits.h"
#include "compiler/import/operators/Padding.h"
#include "compiler/import/operators/RangedOperands.h"
#include "compiler/import/operators/Slicing.h"

using namespace mlir;

namespace castnn::onnx {
namespace {

Expected<Results> branch(Node &node) {
  const Graph *ifTrue = TRY(node.subgraph("then_branch"));
  const Graph *ifFalse = TRY(node.subgraph("else_branch"));
  Tensor condition = TRY(node.scalar(0));
  std::optional<SizeExpr> symbolic = TRY(symbolicFlag(node, condition));
  Expected<Results> results = buildBranch(node, condition, [&](bool holds) {
    return node.inlineGraph(holds ? *ifTrue : *ifFalse, {});
  });
  if (results || (symbolic && node.decided(*symbolic)))
    return results;
  if (symbolic && !symbolic->dependsOnData())
    return makeError("{0}; both branches are compiled because the condition follows a size that "
                     "varies; give that size a range in which the condition stays the same, or a "
                     "list of values",
                     llvm::toString(results.takeError()));
  return makeError("{0}; both branches are compiled because the condition depends on the data{1}",
                   llvm::toString(results.takeError()), node.remedyFor(0));
}

/// Splits a body's outputs into `carried` values and the rows to stack.
Expected<TripResults> splitOutputs(ArrayRef<Datum> outputs, size_t carried) {
  if (outputs.size() < carried)
    return makeError("the body has too few outputs");
  TripResults results{Results(outputs.take_front(carried))};
  for (const Datum &row : outputs.drop_front(carried)) {
    if (std::holds_alternative<Fork>(row))
      return makeError("the rows of a scan output need one rank, but the data decides theirs, as "
                       "after a Squeeze without axes");
    if (!std::holds_alternative<Tensor>(row))
      return makeError("a scan output must be a tensor");
    results.stacked.push_back(std::get<Tensor>(row));
  }
  return results;
}

/// The trip number or the condition, as a vector of one if `body` declares it with any axes.
Tensor withDeclaredRank(Node &node, const Graph &body, size_t input, const Tensor &scalar) {
  if (input >= body.inputs.size())
    return scalar;
  const auto &declared = body.inputs[input].shape;
  return declared && !declared->empty() ? node.unsqueeze(scalar, 0) : scalar;
}

Expected<Results> loop(Node &node) {
  const Graph *body = TRY(node.subgraph("body"));
  Tensor limit = TRY(node.scalar(0));
  Tensor starts = TRY(node.scalar(1));
  Interval trips = limit ? TRY(node.ranges(limit))[0] : Interval{maxElements, maxElements};
  Size count = std::clamp<int64_t>(trips.max, 0, maxElements);
  if (trips.min != trips.max && trips.max < maxElements)
    if (std::optional<SizeExpr> symbolic = node.symbolicValues(limit)[0])
      count = node.sizeOf(*symbolic);
  // A trip count that the data decides becomes part of the condition.
  auto withinLimit = [&](const Tensor &flag, const Tensor &counter, int64_t ahead) {
    if (trips.min == trips.max || count.extent)
      return flag;
    return node.map(DType::Bool, {}, [&](ElementBuilder &b) {
      Val next = counter.read(b) + ahead;
      Val isBelow = next < castElement(limit.read(b), DType::Int64);
      return flag ? isBelow & flag.read(b) : isBelow;
    });
  };

  auto trip = [&](const Trip &now, const Results &carried) -> Expected<TripResults> {
    Results arguments = {withDeclaredRank(node, *body, 0, tripNumber(node, now)),
                         withDeclaredRank(node, *body, 1, node.fill(DType::Bool, {}, 1))};
    llvm::append_range(arguments, carried);
    Results outputs = TRY(node.inlineGraph(*body, arguments));
    for (Datum &output : outputs)
      output = decidedSide(node, output);
    const Tensor *flag = outputs.empty() ? nullptr : std::get_if<Tensor>(&outputs[0]);
    if (!flag || flag->dtype != DType::Bool || flag->elementCount() != 1)
      return makeError("the body's first output must be one bool");
    TripResults results = TRY(splitOutputs(ArrayRef<Datum>(outputs).drop_front(), carried.size()));
    results.proceeds = withinLimit(node.reshape(*flag, {}), now.counter, 1);
    return results;
  };
  Results initial(node.operands().drop_front(std::min<size_t>(2, node.operands().size())));
  return buildLoop(node,
                   {count, initial, trip, withinLimit(starts, node.fill(DType::Int64, {}, 0), 0)});
}

/// The one size that `tensors` have along their first axis, if they can have one.
std::optional<Size> commonLength(Node &node, ArrayRef<Tensor> tensors) {
  std::optional<Size> length;
  for (const Tensor &x : tensors) {
    if (x.rank() > 0)
      length = node.unify(length.value_or(x.size(0)), x.size(0));
    if (x.rank() == 0 || !length)
      return std::nullopt;
  }
  return length;
}

/// What trip `now` takes from the first axis of `x`.
Tensor rowOf(Node &node, const Tensor &x, const Trip &now, bool backward) {
  return node.map(x.dtype, x.sizes().slice(1), [&](ElementBuilder &b) {
    Index row = backward ? now.remaining(b) : now.index(b);
    return x.read(b, inserted(b.indices(), 0, row));
  });
}

/// Runs Scan's body along the first axis of `inputs`, backward for those that `directions` marks.
Expected<Results> scanRows(Node &node, const Tensors &states, const Tensors &inputs,
                           ArrayRef<int64_t> directions) {
  const Graph *body = TRY(node.subgraph("body"));
  std::optional<Size> length = commonLength(node, inputs);
  if (!length)
    return makeError("the scan inputs differ in length");
  auto trip = [&](const Trip &now, const Results &carried) -> Expected<TripResults> {
    Results arguments = carried;
    for (auto [x, backward] : llvm::zip_equal(inputs, directions))
      arguments.push_back(rowOf(node, x, now, backward != 0));
    return splitOutputs(TRY(node.inlineGraph(*body, arguments)), carried.size());
  };
  return buildLoop(node, {*length, states, trip});
}

/// Takes the scan inputs off the end of `operands`, which leaves the states.
Expected<Tensors> takeScanInputs(Node &node, Tensors &operands) {
  int64_t count = TRY(node.requiredSize("num_scan_inputs"));
  if (count > std::ssize(operands) || !llvm::all_of(operands, [](auto &x) { return !!x; }))
    return makeError("it needs {0} scan inputs after its states, all tensors", count);
  Tensors inputs(operands.end() - count, operands.end());
  operands.pop_back_n(count);
  return inputs;
}

/// An attribute with an axis or a direction for each of `count` tensors; zeros by default.
Expected<Shape> listOf(Node &node, StringRef name, size_t count) {
  if (node.integers(name).empty())
    return Shape(count, 0);
  return node.sizes(name, static_cast<int64_t>(count), -maxRank);
}

Expected<Results> scan(Node &node) {
  Tensors states = node.inputs();
  Tensors inputs = TRY(takeScanInputs(node, states));
  for (auto [x, axis] :
       llvm::zip_equal(inputs, TRY(listOf(node, "scan_input_axes", inputs.size()))))
    x = node.moveAxis(x, TRY(normalizeAxis(axis, x.rank())), 0);
  Shape directions = TRY(listOf(node, "scan_input_directions", inputs.size()));
  Results results = TRY(scanRows(node, states, inputs, directions));

  auto stacks = MutableArrayRef<Datum>(results).drop_front(states.size());
  Shape axes = TRY(listOf(node, "scan_output_axes", stacks.size()));
  directions = TRY(listOf(node, "scan_output_directions", stacks.size()));
  for (auto [datum, axis, backward] : llvm::zip_equal(stacks, axes, directions)) {
    Tensor &x = std::get<Tensor>(datum);
    if (backward)
      x = sliceFrom(node, x, 0, x.size(0).expr() - 1, x.size(0), -1);
    x = node.moveAxis(x, 0, TRY(normalizeAxis(axis, x.rank())));
  }
  return results;
}

/// Scans only the first `length` rows, and fills up the stacks with zeros.
Expected<Results> scanFirstRows(Node &node, const Tensors &states, Tensors inputs,
                                ArrayRef<int64_t> directions, const Tensor &length) {
  std::optional<Size> whole = commonLength(node, inputs);
  if (!whole)
    return makeError("the scan inputs differ in length");
  SizeExpr used = TRY(node.computeInteger(
      [&](ElementBuilder &b) { return castElement(length.read(b), DType::Int64); },
      {0, whole->bound}));
  node.requireMargin(min(used, whole->expr() - used),
                     "a length in 'sequence_lens' is out of range");
  for (Tensor &x : inputs)
    x = node.slice(x, 0, 0, node.sizeOf(clamp(used, 0, whole->bound)));
  Results results = TRY(scanRows(node, states, inputs, directions));
  for (Datum &stack : llvm::drop_begin(results, states.size())) {
    Tensor rows = std::get<Tensor>(stack);
    stack = padWith(node, rows, SizeExprs(rows.rank()), Sizes{*whole} + rows.sizes().slice(1),
                    [&](ElementBuilder &b) { return b.integer(0, rows.elementType()); });
  }
  return results;
}

/// In opset 8 every operand has a batch axis first.
Expected<Results> scanBatches(Node &node) {
  Tensors states = node.inputs(1);
  Tensors inputs = TRY(takeScanInputs(node, states));
  std::optional<Size> batch = commonLength(node, node.inputs(1));
  if (!batch || batch->bound == 0)
    return makeError("the inputs must have one batch size, above 0");
  Tensor lengths = TRY(node.conform(node.input(0), "'sequence_lens'", {*batch}));
  Shape directions = TRY(listOf(node, "directions", inputs.size()));
  auto trip = [&](const Trip &now, const Results &) -> Expected<TripResults> {
    auto sample = [&](const Tensors &all) {
      return llvm::map_to_vector<2>(all, [&](auto &x) {
        return now.known ? node.pick(x, 0, *now.known) : rowOf(node, x, now, false);
      });
    };
    Tensors first = sample(states);
    Tensors rows = sample(inputs);
    return splitOutputs(TRY(lengths
                                ? scanFirstRows(node, first, rows, directions, sample({lengths})[0])
                                : scanRows(node, first, rows, directions)),
                        0);
  };
  return (batch->extent ? buildLoop : unrollLoop)(node, {*batch, {}, trip});
}

constexpr Operator operators[] = {
    {"If", 1, "B", "else_branch then_branch", branch},
    {"Loop", 1, "|iB?*", "body", loop,
     "Unless the trips are known, ranks change only in the first two"},
    {"Scan", 8, "|it*", "body directions num_scan_inputs", scanBatches},
    {"Scan", 9, "t*",
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions",
     scan},
};

} // namespace

ArrayRef<Operator> controlOperators() { return operators; }

} // namespace castnn::onnx

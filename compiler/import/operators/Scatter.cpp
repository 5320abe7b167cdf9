// Updates with equal indices go in order. A sum of many is compensated, as Kahan's is.
#include "compiler/import/operators/Scatter.h"

#include "compiler/import/operators/IndexTargets.h"
#include "compiler/import/operators/Summation.h"

namespace castnn::onnx {

using graph::Combiner;

/// How an update joins what is there; nothing if it replaces that.
static Expected<std::optional<Combiner>> scatterCombiner(Node &node) {
  StringRef name = TRY(node.choice("reduction", {"none", "add", "mul", "max", "min"}));
  DType dtype = node.input(0).dtype;
  if (name == "none")
    return std::nullopt;
  if (name == "max" || name == "min" || dtype == DType::Bool)
    return extremeOf(dtype, name == "max" || name == "add");
  return name == "add" ? Combiner::Sum : Combiner::Product;
}

static bool needsCompensation(const Tensor &x, std::optional<Combiner> combiner, int64_t terms) {
  constexpr int64_t maxPlainTerms = 256;
  return combiner == Combiner::Sum && isFloat(x.dtype) && terms > maxPlainTerms;
}

static void update(ElementBuilder &b, const Buffer &out, ArrayRef<Index> at, Val element,
                   std::optional<Combiner> combiner) {
  out.store(b, at, combiner ? combine(*combiner, out.load(b, at), element) : element);
}

/// `term` includes what rounding has left out of the sum so far, which `out[1]` then gets anew.
static void addCompensated(ElementBuilder &b, ArrayRef<Buffer> out, ArrayRef<Index> at, Val term) {
  ExactSum after = addExactly(out[0].load(b, at), term);
  out[0].store(b, at, after.rounded);
  out[1].store(b, at, after.remainder);
}

/// Most targets get no more terms. Those are added plainly, and their remainders are never touched.
constexpr int64_t plainTerms = 32;

/// How many terms `counts` has for `target`, or one more than `plainTerms`. It then counts another.
static Val countTerm(ElementBuilder &b, const Buffer &counts, ArrayRef<Index> target) {
  Val earlier = counts.load(b, target);
  counts.store(b, target, min(earlier + 1, plainTerms + 1));
  return earlier;
}

/// Adds to a target that gets `count` terms in all.
static void addCounted(ElementBuilder &b, ArrayRef<Buffer> out, ArrayRef<Index> at, Val element,
                       Val count, function_ref<Val()> remainder) {
  b.when(
      count <= plainTerms, [&] { update(b, out[0], at, element, Combiner::Sum); },
      [&] { addCompensated(b, out, at, element + remainder()); });
}

/// The first result of a routine. Its `body` gets that, then junk of the same type, and then the
/// other `inits`.
static Tensor withRemainders(Node &node, const Tensors &inits, const Sizes &tasks,
                             function_ref<void(ElementBuilder &, ArrayRef<Buffer>)> body) {
  Tensor result = inits[0];
  auto values = llvm::map_to_vector(inits, [](const Tensor &init) { return init.value; });
  auto types = llvm::to_vector(mlir::ValueRange(values).getTypes());
  types.push_back(result.value.getType());
  auto build = [&](ElementBuilder &b, mlir::ValueRange memrefs) {
    llvm::SmallVector<Buffer> buffers = {{memrefs[0], result.dtype},
                                         {memrefs.back(), result.dtype}};
    for (size_t number = 1; number < inits.size(); ++number)
      buffers.push_back({memrefs[number], inits[number].dtype});
    body(b, buffers);
  };
  result.value = withSizes(node.graph().routine(types, values, tasks.bounds(), build)[0],
                           graph::varyingSizes(node.location().getContext(), tasks.exprs()));
  return result;
}

Expected<Results> scatterElements(Node &node) {
  Tensor x = node.input(0);
  Tensor indices = node.input(1);
  int64_t axis = TRY(elementsAxis(node, x, indices));
  Tensor updates = TRY(node.broadcastTo(node.input(2), indices.sizes()));
  std::optional<Combiner> combiner = TRY(scatterCombiner(node));
  if (x.elementCount() == 0)
    return x;
  Sizes lanes = indices.sizes();
  Size steps = std::exchange(lanes[axis], 1);
  bool compensates = needsCompensation(x, combiner, indices.dim(axis));
  // Counting suits a task that is alone in its row; neighbouring tasks are the lanes of vectors.
  bool counts = compensates && axis == x.rank() - 1 && indices.elementCount() > 0;
  auto body = [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    if (counts)
      b.loop({"count", 0, steps.index(b)}, [&](const Index &step) {
        Indices target = elementTarget(b, x, indices, axis, replaced(b.indices(), axis, step));
        b.when(countTerm(b, out[2], target) == plainTerms,
               [&] { out[1].store(b, target, b.integer(0, x.elementType())); });
      });
    b.loop({"update", 0, steps.index(b)}, [&](const Index &step) {
      Indices at = replaced(b.indices(), axis, step);
      Indices target = elementTarget(b, x, indices, axis, at);
      Val element = updates.read(b, at);
      auto remainder = [&] { return out[1].load(b, target); };
      if (counts)
        addCounted(b, out, target, element, out[2].load(b, target), remainder);
      else if (compensates)
        addCompensated(b, out, target, element + remainder());
      else
        update(b, out[0], target, element, combiner);
    });
  };
  Tensors inits = {x};
  if (compensates)
    inits.push_back(node.fill(counts ? DType::Int8 : x.dtype, x.sizes(), 0));
  return counts ? withRemainders(node, inits, lanes, body) : node.routine(inits, lanes, body)[0];
}

/// For each tuple, how many before it have the same target, and for each target, how many tuples
/// it has; both as far as `countTerm` counts.
static Tensors countTuples(Node &node, const Tuples &tuples) {
  Tensors inits = {node.fill(DType::Int8, tuples.count, 0),
                   node.fill(DType::Int8, tuples.x.sizes().slice(0, tuples.indices.dim(-1)), 0)};
  return node.routine(inits, {}, [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    forEach(b, "tuple", tuples.count, [&](ArrayRef<Index> tuple) {
      out[0].store(b, tuple, countTerm(b, out[1], tuples.target(b, tuple)));
    });
  });
}

Expected<Results> scatterND(Node &node) {
  Tensor x = node.input(0);
  Tuples tuples = TRY(Tuples::of(node, x, node.input(1), 0));
  TRY(checkShape((tuples.count + tuples.item).bounds()));
  Tensor updates = TRY(node.broadcastTo(node.input(2), tuples.count + tuples.item));
  std::optional<Combiner> combiner = TRY(scatterCombiner(node));
  if (x.elementCount() == 0)
    return x;

  Tensors counts;
  if (needsCompensation(x, combiner, product(tuples.count.bounds())))
    counts = countTuples(node, tuples);
  // The elements of a long item are independent, so they are tasks, and the lanes of vectors.
  constexpr int64_t longRow = 16;
  bool hasTasks = !tuples.item.empty() && tuples.item.back().bound >= longRow;
  Sizes tasks = hasTasks ? tuples.item : Sizes();
  auto body = [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    forEach(b, "tuple", tuples.count, [&](ArrayRef<Index> tuple) {
      Indices target = tuples.target(b, tuple);
      auto apply = [&](ArrayRef<Index> item) {
        Val element = updates.read(b, joined(tuple, item));
        Indices at = joined(target, item);
        if (counts.empty())
          return update(b, out[0], at, element, combiner);
        addCounted(b, out, at, element, counts[1].read(b, target), [&] {
          Val isFirst = counts[0].read(b, tuple) == 0;
          Val stored = out[1].load(b, at);
          return select(isFirst, stored.like(0), stored);
        });
      };
      if (hasTasks)
        apply(b.indices());
      else
        forEach(b, "item", tuples.item, apply);
    });
  };
  return counts.empty() ? node.routine(x, tasks, body)[0] : withRemainders(node, {x}, tasks, body);
}

} // namespace castnn::onnx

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
  Tensors inits = {x};
  if (needsCompensation(x, combiner, indices.dim(axis)))
    inits.push_back(node.fill(x.dtype, x.sizes(), 0));
  return node.routine(inits, lanes, [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    b.loop({"update", 0, steps.index(b)}, [&](const Index &step) {
      Indices at = replaced(b.indices(), axis, step);
      Indices target = elementTarget(b, x, indices, axis, at);
      Val element = updates.read(b, at);
      if (out.size() == 1)
        return update(b, out[0], target, element, combiner);
      addCompensated(b, out, target, element + out[1].load(b, target));
    });
  })[0];
}

/// For each tuple, how many before it have the same target, up to `most`.
static Tensor earlierTuples(Node &node, const Tuples &tuples, int64_t most) {
  Tensors inits = {node.fill(DType::Int8, tuples.count, 0),
                   node.fill(DType::Int8, tuples.x.sizes().slice(0, tuples.indices.dim(-1)), 0)};
  return node.routine(inits, {}, [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    forEach(b, "tuple", tuples.count, [&](ArrayRef<Index> tuple) {
      Indices target = tuples.target(b, tuple);
      Val earlier = out[1].load(b, target);
      out[0].store(b, tuple, earlier);
      out[1].store(b, target, min(earlier + 1, most));
    });
  })[0];
}

Expected<Results> scatterND(Node &node) {
  Tensor x = node.input(0);
  Tuples tuples = TRY(Tuples::of(node, x, node.input(1), 0));
  TRY(checkShape((tuples.count + tuples.item).bounds()));
  Tensor updates = TRY(node.broadcastTo(node.input(2), tuples.count + tuples.item));
  std::optional<Combiner> combiner = TRY(scatterCombiner(node));
  if (x.elementCount() == 0)
    return x;

  // Most targets get few terms, and never touch their remainders, which start as junk.
  constexpr int64_t plainTerms = 32;
  llvm::SmallVector<mlir::Type, 2> results = {x.value.getType()};
  Tensor earlier;
  if (needsCompensation(x, combiner, product(tuples.count.bounds()))) {
    earlier = earlierTuples(node, tuples, plainTerms + 1);
    results.push_back(x.value.getType());
  }
  auto apply = [&](ElementBuilder &b, ArrayRef<Buffer> out, ArrayRef<Index> tuple,
                   ArrayRef<Index> target, ArrayRef<Index> item) {
    Indices at = joined(target, item);
    Val element = updates.read(b, joined(tuple, item));
    auto updatePlainly = [&] { update(b, out[0], at, element, combiner); };
    if (!earlier)
      return updatePlainly();
    Val terms = earlier.read(b, tuple);
    b.when(terms < plainTerms, updatePlainly, [&] {
      Val remainder = out[1].load(b, at);
      Val zero = remainder.like(0);
      addCompensated(b, out, at, element + select(terms == plainTerms, zero, remainder));
    });
  };

  // The elements of a long item are independent, so they are tasks, and the lanes of vectors.
  constexpr int64_t longRow = 16;
  bool hasTasks = !tuples.item.empty() && tuples.item.back().bound >= longRow;
  Sizes tasks = hasTasks ? tuples.item : Sizes();
  auto body = [&](ElementBuilder &b, mlir::ValueRange memrefs) {
    auto out = llvm::map_to_vector(memrefs, [&](mlir::Value own) { return Buffer{own, x.dtype}; });
    forEach(b, "tuple", tuples.count, [&](ArrayRef<Index> tuple) {
      Indices target = tuples.target(b, tuple);
      if (hasTasks)
        return apply(b, out, tuple, target, b.indices());
      forEach(b, "item", tuples.item,
              [&](ArrayRef<Index> item) { apply(b, out, tuple, target, item); });
    });
  };
  x.value = withSizes(node.graph().routine(results, x.value, tasks.bounds(), body)[0],
                      graph::varyingSizes(node.location().getContext(), tasks.exprs()));
  return x;
}

} // namespace castnn::onnx

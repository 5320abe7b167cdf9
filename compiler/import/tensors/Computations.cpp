// The part of `TensorBuilder` that builds maps, reductions, routines and matmuls.
#include "compiler/import/tensors/LargeScores.h"
#include "compiler/import/tensors/TensorBuilder.h"

using namespace mlir;
using castnn::graph::Combiner;

namespace castnn::onnx {

Combiner extremeOf(DType dtype, bool greatest) {
  if (isUnsigned(dtype) || dtype == DType::Bool)
    return greatest ? Combiner::UnsignedMax : Combiner::UnsignedMin;
  return greatest ? Combiner::Max : Combiner::Min;
}

Tensor TensorBuilder::map(DType dtype, const Sizes &sizes, ElementBody body) {
  if (product(sizes.bounds()) == 0)
    return empty(dtype, sizes);
  return Tensor{graph().map(sizes.bounds(), body), dtype}.withSizes(sizes);
}

Tensor TensorBuilder::map(DType dtype, const Tensor &x, function_ref<Val(Val)> function) {
  return map(dtype, x.sizes(), [&](ElementBuilder &b) { return function(x.read(b)); });
}

Expected<Tensor> TensorBuilder::elementwise(DType dtype, ArrayRef<Tensor> operands,
                                            function_ref<Val(ArrayRef<Val>)> function) {
  Sizes sizes;
  for (const Tensor &operand : operands)
    sizes = TRY(broadcastSizes(sizes, operand.sizes()));
  Tensors aligned(operands);
  for (Tensor &operand : aligned)
    if (operand.isBounded())
      operand = broadcast(operand, sizes);
  return map(dtype, sizes, [&](ElementBuilder &b) {
    return function(llvm::map_to_vector(aligned, [&](const Tensor &x) { return x.read(b); }));
  });
}

Tensor TensorBuilder::cast(const Tensor &x, DType to) {
  if (x.dtype == to)
    return x;
  if (to == DType::Float && x.elementType().isF32())
    return {x.value, to, x.extents};
  return map(to, x, [&](Val element) { return castElement(element, to); });
}

Size TensorBuilder::count(const Sizes &sizes) {
  int64_t bound = product(sizes.bounds());
  Sizes factors(llvm::make_filter_range(sizes, [](const Size &size) { return size != 1; }));
  if (!sizes.isBounded() || factors.size() == 1)
    return sizes.isBounded() ? factors[0] : bound;
  return sizeOf(productOf(sizes.exprs()));
}

Tensor TensorBuilder::sizeVector(const Sizes &sizes) {
  return integerTensor(DType::Int64, std::ssize(sizes), sizes.exprs());
}

Tensor TensorBuilder::reduce(DType dtype, const Sizes &sizes, Combiner combiner, const Sizes &over,
                             ElementBody body, Epilogue epilogue) {
  if (product(sizes.bounds()) == 0)
    return empty(dtype, sizes);
  bool termIsUnsigned = false;
  auto each = [&](ElementBuilder &b) {
    Val term = body(b);
    termIsUnsigned = term.isUnsigned();
    return term;
  };
  auto finish = [&](ElementBuilder &b, Val total) {
    return epilogue ? epilogue(b, total.asUnsigned(termIsUnsigned)) : total;
  };
  Value result = graph().reduce(sizes.bounds(), combiner, over.bounds(), each, finish);
  withSizes(result, graph::varyingSizes(loc.getContext(), over.exprs()));
  return Tensor{result, dtype}.withSizes(sizes);
}

Tensor TensorBuilder::reduceAxes(const Tensor &x, ArrayRef<int64_t> axes, bool keep,
                                 Combiner combiner,
                                 function_ref<Val(ElementBuilder &, Val, ArrayRef<Index>)> term,
                                 Epilogue epilogue) {
  Sizes sizes;
  Sizes over;
  // For each axis of `x`, its place among `sizes` or among `over`.
  Shape places;
  for (auto [axis, size] : llvm::enumerate(x.sizes())) {
    bool reduced = llvm::is_contained(axes, axis);
    places.push_back(std::ssize(reduced ? over : sizes));
    (reduced ? over : sizes).push_back(size);
    if (reduced && keep)
      sizes.push_back(1);
  }
  for (int64_t axis : axes)
    places[axis] += std::ssize(sizes);
  auto body = [&](ElementBuilder &b) {
    Indices at(llvm::map_range(places, [&](int64_t place) { return b.index(place); }));
    return term ? term(b, x.read(b, at), at) : x.read(b, at);
  };
  return reduce(x.dtype, sizes, combiner, over, body, epilogue);
}

Tensor TensorBuilder::argExtreme(const Tensor &x, int64_t axis, bool greatest, bool last) {
  Tensor extreme = reduceAxes(x, axis, true, extremeOf(x.dtype, greatest));
  auto candidate = [&](ElementBuilder &b, Val element, ArrayRef<Index> at) {
    Val matches = element == extreme.read(b, replaced(at, axis, 0));
    matches = matches | (element != element);
    Val position = convert(b.value(at[axis]), ir().getI32Type());
    return select(matches, position, position.like(last ? 0 : x.dim(axis) - 1));
  };
  Tensor positions = reduceAxes(
      x, axis, true, last ? Combiner::Max : Combiner::Min, candidate,
      [&](ElementBuilder &, Val position) { return convert(position, ir().getI64Type()); });
  if (positions.elementCount() == 0)
    return empty(DType::Int64, positions.sizes());
  return {positions.value, DType::Int64, positions.extents};
}

Tensors TensorBuilder::routine(ArrayRef<Tensor> inits, const Sizes &tasks,
                               function_ref<void(ElementBuilder &, ArrayRef<Buffer>)> body) {
  Tensors results(inits);
  if (product(tasks.bounds()) == 0)
    return results;
  auto values = llvm::map_to_vector(inits, [](const Tensor &init) { return init.value; });
  auto build = [&](ElementBuilder &b, ValueRange memrefs) {
    SmallVector<Buffer> buffers;
    for (auto [memref, init] : llvm::zip_equal(memrefs, inits))
      buffers.push_back({memref, init.dtype});
    body(b, buffers);
  };
  ResultRange built = graph().routine(ValueRange(values).getTypes(), values, tasks.bounds(), build);
  withSizes(built[0], graph::varyingSizes(loc.getContext(), tasks.exprs()));
  for (auto [result, value] : llvm::zip_equal(results, built))
    result.value = value;
  return results;
}

Tensors TensorBuilder::routine(DType dtype, ArrayRef<Sizes> results, const Sizes &tasks,
                               function_ref<void(ElementBuilder &, ArrayRef<Buffer>)> body) {
  auto types = llvm::map_to_vector(results, [&](const Sizes &sizes) -> Type {
    return RankedTensorType::get(sizes.bounds(), typeOf(dtype));
  });
  ResultRange built =
      graph().routine(types, {}, tasks.bounds(), [&](ElementBuilder &b, ValueRange memrefs) {
        body(b, llvm::map_to_vector(memrefs, [&](Value memref) { return Buffer{memref, dtype}; }));
      });
  withSizes(built[0], graph::varyingSizes(loc.getContext(), tasks.exprs()));
  Tensors tensors;
  for (auto [value, sizes] : llvm::zip_equal(built, results))
    tensors.push_back(Tensor{value, dtype}.withSizes(sizes));
  return tensors;
}

Expected<Tensor> TensorBuilder::matmul(const Tensor &lhs, const Tensor &rhs, Epilogue epilogue) {
  assert(!epilogue || (lhs.rank() >= 2 && rhs.rank() == 2));
  int64_t inner = rhs.rank() == 1 ? -1 : -2;
  std::optional<Size> summed =
      lhs.rank() > 0 && rhs.rank() > 0 ? unify(lhs.size(-1), rhs.size(inner)) : std::nullopt;
  if (!summed)
    return makeError("cannot multiply {0} by {1}", lhs.str(), rhs.str());
  if (lhs.size(-1) != rhs.size(inner))
    return matmul(slice(lhs, lhs.rank() - 1, 0, *summed),
                  slice(rhs, rhs.rank() + inner, 0, *summed), epilogue);
  if (rhs.rank() == 1) {
    Tensor column = TRY(matmul(lhs, unsqueeze(rhs, 1)));
    return pick(column, column.rank() - 1, 0);
  }
  if (lhs.rank() == 1) {
    Tensor row = TRY(matmul(unsqueeze(lhs, 0), rhs));
    return pick(row, row.rank() - 2, 0);
  }

  Sizes left = lhs.sizes();
  Sizes right = rhs.sizes();
  Size rows = left.end()[-2];
  Size columns = right.back();
  int64_t depth = lhs.dim(-1);
  graph::SizesAttr liveDepth = graph::varyingSizes(loc.getContext(), summed->expr());
  Sizes batch =
      TRY(broadcastSizes(left.slice(0, left.size() - 2), right.slice(0, right.size() - 2)));
  Sizes sizes = batch + Sizes{rows, columns};
  TRY(checkScoresShape(sizes.bounds()));
  if (depth == 0 || product(sizes.bounds()) == 0)
    return map(lhs.dtype, sizes, [&](ElementBuilder &b) {
      Val zero = b.integer(0, lhs.elementType());
      return epilogue ? epilogue(b, zero) : zero;
    });

  Value result;
  if (rhs.elementCount() == depth * columns.bound &&
      !right.slice(0, right.size() - 2).isBounded()) {
    // One right operand serves all, so the batch is just more rows.
    Value allRows = graph().reshape(lhs.value, {lhs.elementCount() / depth, depth});
    Value allResults =
        graph().matmul(allRows, graph().reshape(rhs.value, {depth, columns.bound}), epilogue);
    result = graph().reshape(withSizes(allResults, liveDepth), sizes.bounds());
  } else {
    Value allLeft = broadcast(lhs, batch + Sizes{rows, *summed}).value;
    Value allRight = broadcast(rhs, batch + Sizes{*summed, columns}).value;
    result = withSizes(graph().matmul(allLeft, allRight), liveDepth);
  }
  return Tensor{result, lhs.dtype}.withSizes(sizes);
}

Error TensorBuilder::attempt(function_ref<Error()> build) {
  Block *block = ir().getInsertionBlock();
  Operation *last = block->empty() ? nullptr : &block->back();
  size_t requirementCount = state.requirements.size();
  size_t symbolCount = state.symbols.inScope.size();
  size_t assumptionCount = state.assumptions.size();
  Error error = build();
  if (!error)
    return error;
  dropRequirements(requirementCount);
  state.symbols.inScope.resize(symbolCount);
  state.assumptions.resize(assumptionCount);
  state.evaluator.clear();
  state.foldedOps.clear();
  while (!block->empty() && &block->back() != last)
    block->back().erase();
  ir().setInsertionPointToEnd(block);
  return error;
}

} // namespace castnn::onnx

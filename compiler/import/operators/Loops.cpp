// Builds rolled and unrolled loops.
#include "compiler/import/operators/Loops.h"

#include "compiler/import/onnx/Limits.h"
#include "compiler/import/operators/Conditions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace castnn::onnx {

Expected<Tensor> stack(TensorBuilder &builder, ArrayRef<Tensor> parts, int64_t axis) {
  Tensors rows;
  for (const Tensor &part : parts) {
    TRY(expectRank(part, "each part", parts[0].rank()));
    rows.push_back(builder.unsqueeze(part, axis));
  }
  return builder.concat(rows, axis);
}

Tensor tripNumber(TensorBuilder &builder, const Trip &trip) {
  if (trip.known)
    return trip.counter;
  if (!trip.count.extent) {
    Size number(std::max<int64_t>(trip.count.bound - 1, 0), trip.counter.value);
    return builder.pick(builder.sizeVector({number}), 0, 0);
  }
  return builder.map(DType::Int64, {}, [&](ElementBuilder &b) {
    Val number = max(trip.counter.read(b), 0);
    return min(number, toInt64(b, b.size(max(trip.count.expr() - 1, 0))));
  });
}

std::optional<SizeExpr> lastTripOf(const Tensor &number) {
  auto map = graph::rootOf(number.value).getDefiningOp<graph::MapOp>();
  auto least = map ? graph::yieldedBy(map.getBody())[0].getDefiningOp<arith::MinSIOp>() : nullptr;
  auto cast = least ? least.getRhs().getDefiningOp<arith::IndexCastOp>() : nullptr;
  auto last = cast ? cast.getIn().getDefiningOp<graph::SizeOp>() : nullptr;
  return last ? std::optional<SizeExpr>(last.getSize()) : std::nullopt;
}

namespace {

/// A loop whose carried values are added while its body is built. An op's results are fixed when it
/// is made, so the body grows in a draft.
class RolledLoop {
public:
  RolledLoop(TensorBuilder &builder, const Size &trips)
      : builder(builder),
        draft(graph::LoopOp::create(builder.ir(), builder.location(), TypeRange(), ValueRange(),
                                    trips.bound, false,
                                    graph::varyingSizes(builder.ir().getContext(), trips.expr()))),
        body(draft.getBody().emplaceBlock()) {
    builder.ir().setInsertionPointToEnd(&body);
  }

  /// Gives the value that a trip sees.
  Tensor carry(const Tensor &initial) {
    inits.push_back(initial.value);
    nexts.emplace_back();
    return {body.addArgument(initial.value.getType(), builder.location()), initial.dtype,
            initial.extents};
  }
  Tensor carryZeros(DType dtype, const Sizes &sizes) {
    OpBuilder::InsertionGuard guard(builder.ir());
    builder.ir().setInsertionPoint(draft);
    return carry(builder.fill(dtype, sizes, 0));
  }
  /// Lets the requirements from number `first` on count only if a trip is made. Gives the flag to
  /// use for the plan's `starts`.
  Expected<Tensor> requireOnlyIfStarted(size_t first, const LoopPlan &plan) {
    OpBuilder::InsertionGuard guard(builder.ir());
    builder.ir().setInsertionPoint(draft);
    return requireOnlyWhere(builder, first, plan.starts, true, min(plan.trips.expr(), 1));
  }
  void setNext(const Tensor &carried, const Tensor &next) { nexts[numberOf(carried)] = next.value; }

  /// Makes the loop conditional if it gets the two flags.
  void finish(const Tensor &starts = {}, const Tensor &proceeds = {}) {
    OpBuilder &ir = builder.ir();
    if (starts) {
      body.insertArgument(0U, starts.value.getType(), builder.location());
      inits.insert(inits.begin(), starts.value);
      nexts.insert(nexts.begin(), proceeds.value);
    }
    graph::YieldOp::create(ir, builder.location(), nexts);
    ir.setInsertionPointToEnd(draft->getBlock());
    loop = graph::LoopOp::create(ir, builder.location(), ValueRange(inits).getTypes(), inits,
                                 draft.getTrips(), static_cast<bool>(starts), draft.getSizesAttr());
    loop.getBody().takeBody(draft.getBody());
    draft.erase();
  }
  Tensor last(const Tensor &carried) {
    return {loop.getResult(numberOf(carried)), carried.dtype, carried.extents};
  }

private:
  static unsigned numberOf(const Tensor &carried) {
    return cast<BlockArgument>(carried.value).getArgNumber();
  }

  TensorBuilder &builder;
  graph::LoopOp draft;
  graph::LoopOp loop;
  Block &body;
  SmallVector<Value> inits;
  SmallVector<Value> nexts;
};

constexpr llvm::StringLiteral undecidedEnd = "the end of the loop is decided at run time";

Expected<Tensor> staticTensor(const Datum &datum) {
  const Tensor *tensor = std::get_if<Tensor>(&datum);
  if (!tensor || tensor->dependsOnData())
    return makeError("a loop whose end is decided at run time can carry and gather only tensors of "
                     "sizes that the data does not decide");
  return *tensor;
}

/// Carries a tensor with a row for each trip, and writes `row` into it.
Expected<Tensor> addStack(TensorBuilder &builder, RolledLoop &loop, const Trip &trip,
                          const Tensor &row, bool backward) {
  TRY(staticTensor(row));
  if (trip.count.bound >= maxElements)
    return makeError("a loop with scan outputs needs a trip count that is known at compile time");
  Sizes sizes = Sizes{trip.count} + row.sizes();
  TRY(checkShape(sizes.bounds()));
  Tensor rows = loop.carryZeros(row.dtype, sizes);
  auto write = [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    Index position = backward ? trip.remaining(b) : trip.index(b);
    out[0].store(b, inserted(b.indices(), 0, position), row.read(b));
  };
  loop.setNext(rows, trip.count == 0 ? rows : builder.routine(rows, row.sizes(), write)[0]);
  return rows;
}

Expected<Results> rollLoop(TensorBuilder &builder, const LoopPlan &plan) {
  Tensor yes = builder.fill(DType::Bool, {}, 1);
  RolledLoop loop(builder, plan.trips);
  Tensor counter = loop.carryZeros(DType::Int64, {});
  Trip trip{counter, std::nullopt, plan.trips};
  Tensors carried;
  for (const Datum &initial : plan.initial)
    carried.push_back(loop.carry(TRY(staticTensor(initial))));

  size_t outerRequirements = builder.requirements().size();
  TripResults next = TRY(plan.body(trip, carried));
  for (auto [before, datum] : llvm::zip_equal(carried, next.carried)) {
    Tensor after = TRY(staticTensor(datum));
    if (after.dtype != before.dtype || after.sizes() != before.sizes())
      return makeError("a carried value changes from {0} to {1}, so the trips must be known at "
                       "compile time",
                       before.str(), after.str());
    loop.setNext(before, after);
  }
  Tensors stacks;
  for (const Tensor &row : next.stacked)
    stacks.push_back(TRY(addStack(builder, loop, trip, row, plan.stacksBackward)));
  loop.setNext(counter, builder.map(DType::Int64, counter, [](Val x) { return x + 1; }));

  Tensor starts = TRY(loop.requireOnlyIfStarted(outerRequirements, plan));
  bool runsAll = TRY(knownFlag(builder, starts)) == true;
  runsAll &= TRY(knownFlag(builder, next.proceeds)) == true;
  if (runsAll)
    loop.finish();
  else
    loop.finish(starts ? starts : yes, next.proceeds ? next.proceeds : yes);

  Results results;
  for (const Tensor &value : carried)
    results.push_back(loop.last(value));
  Size made = runsAll ? plan.trips : Size(plan.trips.bound, loop.last(counter).value);
  for (const Tensor &rows : stacks)
    results.push_back(loop.last(rows).withSizes(Sizes{made} + rows.sizes().slice(1)));
  return results;
}

/// The stacks of a loop that makes no trip, whose shapes only a body that is built can tell. A body
/// that never runs may be ill-typed, and then there are none.
Tensors emptyStacks(TensorBuilder &builder, const LoopPlan &plan) {
  Tensors stacks;
  size_t outerRequirements = builder.requirements().size();
  llvm::consumeError(builder.attempt([&]() -> Error {
    Trip trip{builder.integerConstant(DType::Int64, {}, 0), 0, plan.trips};
    TripResults unused = TRY(plan.body(trip, plan.initial));
    for (const Tensor &row : unused.stacked)
      stacks.push_back(builder.fill(row.dtype, Sizes{0} + row.sizes(), 0));
    return Error::success();
  }));
  builder.dropRequirements(outerRequirements);
  return stacks;
}

} // namespace

Expected<Results> unrollLoop(TensorBuilder &builder, const LoopPlan &plan) {
  if (plan.trips.extent)
    return llvm::createStringError(undecidedEnd);
  TripResults last{plan.initial, {}, plan.starts};
  std::vector<Tensors> rows;
  int64_t number = 0;
  for (; number < plan.trips.bound; ++number) {
    std::optional<bool> proceeds = TRY(knownFlag(builder, last.proceeds));
    if (!proceeds)
      return llvm::createStringError(undecidedEnd);
    if (!*proceeds)
      break;
    Trip trip{builder.integerConstant(DType::Int64, {}, number), number, plan.trips};
    last = TRY(plan.body(trip, last.carried));
    rows.resize(last.stacked.size());
    for (auto [list, row] : llvm::zip_equal(rows, last.stacked))
      list.insert(plan.stacksBackward ? list.begin() : list.end(), row);
  }
  if (number == 0)
    llvm::append_range(last.carried, emptyStacks(builder, plan));
  for (const Tensors &list : rows)
    last.carried.push_back(TRY(stack(builder, list, 0)));
  return last.carried;
}

Expected<Results> buildLoop(TensorBuilder &builder, const LoopPlan &plan) {
  Results results;
  auto attempt = [&](auto *build) {
    return builder.attempt([&]() -> Error {
      results = TRY(build(builder, plan));
      return Error::success();
    });
  };
  bool surelyStarts = plan.trips.expr().min() > 0 && TRY(knownFlag(builder, plan.starts)) == true;
  bool prefersUnrolled = surelyStarts && plan.trips.bound <= 2;
  Error first = attempt(prefersUnrolled ? unrollLoop : rollLoop);
  if (!first)
    return results;
  std::string firstCause = llvm::toString(std::move(first));
  Error second = attempt(prefersUnrolled ? rollLoop : unrollLoop);
  if (!second)
    return results;
  std::string secondCause = llvm::toString(std::move(second));
  if (prefersUnrolled)
    std::swap(firstCause, secondCause);
  // The unrolled loop's cause is the more exact, if it got as far as having one.
  return llvm::createStringError(secondCause == undecidedEnd ? firstCause : secondCause);
}

} // namespace castnn::onnx

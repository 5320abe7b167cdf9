// Builds rolled and unrolled loops.
#include "compiler/import/control/Loops.h"

#include "compiler/import/control/Branches.h"
#include "compiler/import/control/CarriedValues.h"
#include "compiler/import/control/Conditions.h"
#include "compiler/import/control/PackedItems.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace castnn::onnx {

Tensor tripNumber(TensorBuilder &builder, const Trip &trip) {
  if (trip.known)
    return trip.counter;
  return builder.map(DType::Int64, {}, [&](ElementBuilder &b) {
    Val number = trip.counter.read(b);
    return max(min(number, toInt64(b, b.size(trip.count.expr() - 1))), 0);
  });
}

std::optional<SizeExpr> lastTripOf(const Tensor &number) {
  auto map = graph::rootOf(number.value).getDefiningOp<graph::MapOp>();
  auto most = map ? graph::yieldedBy(map.getBody())[0].getDefiningOp<arith::MaxSIOp>() : nullptr;
  auto least = most ? most.getLhs().getDefiningOp<arith::MinSIOp>() : nullptr;
  auto cast = least ? least.getRhs().getDefiningOp<arith::IndexCastOp>() : nullptr;
  auto last = cast ? cast.getIn().getDefiningOp<graph::SizeOp>() : nullptr;
  return last ? std::optional<SizeExpr>(last.getSize()) : std::nullopt;
}

namespace {

constexpr llvm::StringLiteral undecidedEnd = "the end of the loop is decided at run time";

/// A tensor with a row for each trip.
class Stack {
public:
  /// Carries it, and writes `row` into it.
  Error write(TensorBuilder &builder, RolledLoop &loop, const Trip &trip, const Tensor &row,
              bool backward) {
    Sizes sizes = Sizes{trip.count} + row.sizes();
    TRY(checkShape(sizes.bounds()));
    for (auto [axis, size] : llvm::enumerate(sizes)) {
      if (builder.symbols().areInScope(size.expr()))
        continue;
      carrySize(builder, loop, axis, size);
      size = size.bound;
    }
    rows = loop.carryFilled(row.dtype, sizes, 0);
    auto store = [&](ElementBuilder &b, ArrayRef<Buffer> out) {
      Index position = backward ? trip.remaining(b) : trip.index(b);
      out[0].store(b, inserted(b.indices(), 0, position), row.read(b));
    };
    loop.setNext(rows, trip.count == 0 ? rows : builder.routine(rows, row.sizes(), store)[0]);
    return Error::success();
  }

  Tensor last(TensorBuilder &builder, RolledLoop &loop, const Size &made) const {
    Sizes sizes = Sizes{made} + rows.sizes().slice(1);
    for (const auto &[axis, carried] : ownSizes) {
      Tensor size = builder.map(DType::Int64, loop.last(carried), [](Val x) { return max(x, 0); });
      sizes[axis] = builder.sizeOf(builder.bind(size, 0, {sizes[axis].bound}));
    }
    return builder.prefix(loop.last(rows), sizes);
  }

private:
  /// For a size that the data decides within each trip. It must be the same in all.
  void carrySize(TensorBuilder &builder, RolledLoop &loop, size_t axis, const Size &size) {
    Tensor earlier = loop.carryFilled(DType::Int64, {}, -1);
    loop.setNext(earlier, builder.map(DType::Int64, {}, [&](ElementBuilder &b) {
      Val own = size.read(b);
      Val isFirst = earlier.read(b) < 0;
      return b.guard(isFirst | (earlier.read(b) == own), own, graph::Fault::InvalidValue);
    }));
    ownSizes.emplace_back(axis, earlier);
  }

  Tensor rows;
  SmallVector<std::pair<size_t, Tensor>> ownSizes;
};

/// Builds a loop that stays one, as often as it takes to learn the sizes that it carries.
class LoopRoller {
public:
  LoopRoller(TensorBuilder &builder, const LoopPlan &plan)
      : builder(builder), plan(plan), carried(builder, plan.initial, plan.trips.bound) {}

  /// Fails, among other causes, unless `fit` is then exact.
  Expected<Results> roll() {
    fit = CarriedValues::Fit::Exact;
    RolledLoop loop(builder);
    Tensor counter = loop.carryFilled(DType::Int64, {}, 0);
    size_t outerRequirements = builder.requirements().size();
    TripResults next;
    bool proceedsAlways = false;
    TRY(builder.scoped([&]() -> Error {
      next = TRY(plan.body({counter, std::nullopt, plan.trips}, TRY(carried.enter(loop))));
      proceedsAlways = TRY(knownFlag(builder, next.proceeds)) == true;
      fit = TRY(carried.leave(loop, next.carried));
      if (fit != CarriedValues::Fit::Exact)
        return makeError("a carried value changes {0}, and goes on changing", carried.change());
      return Error::success();
    }));
    Tensor starts = TRY(loop.before([&] {
      return requireOnlyWhere(builder, outerRequirements, plan.starts, true,
                              min(plan.trips.expr(), 1));
    }));
    bool runsAll =
        proceedsAlways && TRY(loop.before([&] { return knownFlag(builder, starts); })) == true;

    SizeBound most{plan.trips.bound};
    if (!next.stacked.empty() && !plan.trips.extent && (!runsAll || most.most >= maxElements))
      most = TRY(builder.symbols().boundFor(most.most));
    Size trips = most.value ? most.most : plan.trips;
    SmallVector<Stack, 0> stacks(next.stacked.size());
    for (auto [stack, row] : llvm::zip_equal(stacks, next.stacked))
      TRY(stack.write(builder, loop, {counter, std::nullopt, trips}, row, plan.stacksBackward));
    loop.setNext(counter, builder.map(DType::Int64, counter, [](Val x) { return x + 1; }));

    Tensor yes = loop.before([&] { return builder.fill(DType::Bool, {}, 1); });
    runsAll &= !most.value;
    Tensor goesOn =
        runsAll ? loop.finish(trips)
                : loop.finish(trips, starts ? starts : yes, next.proceeds ? next.proceeds : yes);
    Size made = runsAll || stacks.empty() ? trips : tripsMade(loop.last(counter), goesOn, most);
    Results results = carried.last(loop);
    for (const Stack &stack : stacks)
      results.push_back(stack.last(builder, loop, made));
    return results;
  }

  /// Of the last `roll`.
  CarriedValues::Fit fit = CarriedValues::Fit::Exact;

private:
  /// A loop that would go on past the user's bound counts one trip more, which ends the run.
  Size tripsMade(const Tensor &counter, const Tensor &goesOn, const SizeBound &most) {
    Tensor count = builder.map(DType::Int64, {}, [&](ElementBuilder &b) {
      Val made = counter.read(b);
      return most.value ? made + castElement(goesOn.read(b), DType::Int64) : made;
    });
    return builder.sizeOf(min(builder.bind(count, 0, most), plan.trips.expr()));
  }

  TensorBuilder &builder;
  const LoopPlan &plan;
  CarriedValues carried;
};

/// The stacks of a loop that makes no trip, whose shapes only a body that is built can tell. A body
/// that never runs may be ill-typed, and then there are none.
Tensors emptyStacks(TensorBuilder &builder, const LoopPlan &plan) {
  Tensors rows;
  llvm::consumeError(builder.attempt([&]() -> Error {
    Trip trip{builder.integerConstant(DType::Int64, {}, 0), 0, plan.trips};
    rows = TRY(plan.body(trip, plan.initial)).stacked;
    for (Tensor &row : rows)
      row = builder.fill(row.dtype, Sizes{0} + row.sizes(), 0);
    return makeError("the body's own ops are not needed");
  }));
  for (Tensor &row : rows) {
    Sizes sizes = row.sizes();
    for (Size &size : sizes)
      size = builder.symbols().areInScope(size.expr()) ? size : 0;
    row = builder.fill(row.dtype, sizes, 0);
  }
  return rows;
}

/// The first trip, and then a loop of the others.
Expected<Results> peelLoop(TensorBuilder &builder, const LoopPlan &plan) {
  auto laterTrip = [&](const Trip &trip, const Results &carried) {
    Tensor counter = builder.map(DType::Int64, trip.counter, [](Val x) { return x + 1; });
    return plan.body(
        {counter, trip.known ? std::optional(*trip.known + 1) : std::nullopt, plan.trips}, carried);
  };
  Tensor starts = builder.map(DType::Bool, {}, [&](ElementBuilder &b) {
    Val hasTrips = b.less(0, plan.trips.index(b));
    return plan.starts ? hasTrips & plan.starts.read(b) : hasTrips;
  });
  return buildBranch(builder, starts, [&](bool isStarted) -> Expected<Results> {
    Results results = plan.initial;
    if (!isStarted) {
      llvm::append_range(results, emptyStacks(builder, plan));
      return results;
    }
    TripResults first =
        TRY(plan.body({builder.integerConstant(DType::Int64, {}, 0), 0, plan.trips}, results));
    Size rest = plan.trips.bound < maxElements ? builder.sizeOf(plan.trips.expr() - 1) : plan.trips;
    results = TRY(buildLoop(
        builder, {rest, first.carried, laterTrip, first.proceeds, false, plan.peeledTrips + 1}));
    for (auto [row, others] :
         llvm::zip(first.stacked, llvm::drop_begin(results, first.carried.size())))
      others = TRY(builder.concat({builder.unsqueeze(row, 0), std::get<Tensor>(others)}, 0));
    return results;
  });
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
  constexpr int mostRounds = 8;
  constexpr int mostPeeledTrips = 2;
  Results results;
  auto attempt = [&](function_ref<Expected<Results>()> build) {
    return llvm::toString(builder.attempt([&]() -> Error {
      results = TRY(build());
      return Error::success();
    }));
  };
  LoopRoller roller(builder, plan);
  auto roll = [&] { return roller.roll(); };
  auto unroll = [&] { return unrollLoop(builder, plan); };
  bool surelyStarts = plan.trips.expr().min() > 0 && TRY(knownFlag(builder, plan.starts)) == true;
  if (surelyStarts && plan.trips.bound <= 2 && attempt(unroll).empty())
    return results;
  std::string rolled = attempt(roll);
  if (rolled.empty())
    return results;
  std::string unrolled = attempt(unroll);
  if (unrolled.empty())
    return results;
  for (int round = 0; round < mostRounds && roller.fit == CarriedValues::Fit::Widened; ++round)
    if ((rolled = attempt(roll)).empty())
      return results;
  if (roller.fit == CarriedValues::Fit::Reshaped && plan.peeledTrips < mostPeeledTrips)
    return peelLoop(builder, plan);
  // Only the start may be undecided, and then the other trips can be unrolled.
  if (unrolled == undecidedEnd && plan.peeledTrips == 0 && !plan.trips.extent &&
      plan.trips.bound < maxElements && !TRY(knownFlag(builder, plan.starts)) &&
      attempt([&] { return peelLoop(builder, plan); }).empty())
    return results;
  // The unrolled loop's cause is the more exact, if it got as far as having one.
  return llvm::createStringError(unrolled == undecidedEnd ? rolled : unrolled);
}

} // namespace castnn::onnx

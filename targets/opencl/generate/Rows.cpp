// Reductions, softmax and norm: a team of work-items shares each row, and joins its results in
// local memory.
#include "compiler/emit/AffineIndex.h"
#include "compiler/emit/GraphBuilder.h"
#include "compiler/generate/BlockedSum.h"
#include "compiler/generate/RowDivisor.h"
#include "compiler/generate/ScalarRegion.h"
#include "compiler/memory/Placement.h"
#include "targets/opencl/generate/Generators.h"
#include "targets/opencl/generate/HeldRow.h"

using namespace mlir;

namespace castnn::opencl {
namespace {

/// The rows of a run; see `RowShape`.
struct Rows {
  RowShape typical() const { return {typicalOf(count), typicalOf(length), isContiguous}; }

  SizeExpr count, length;
  bool isContiguous;
};

/// One work-item's view of its row.
class Team {
public:
  Team(KernelBuilder &k, const Rows &shape, Teams teams, const Index &group, const Index &item)
      : k(k), shape(shape), members(teams.members), groupSize(teams.members * teams.teams),
        spacing(shape.isContiguous ? 1 : teams.teams), item(item),
        member(named(k, item / spacing % members, "member")) {
    const Index wanted =
        group * teams.teams + (shape.isContiguous ? item / members : item % spacing);
    exists = k.less(wanted, k.size(shape.count));
    row = named(k, wanted, "row");
  }

  /// The combination of `term` over the row, which every member gets.
  Val reduce(graph::Combiner combiner, Type type, function_ref<Val(const Index &)> term) {
    const Val identity = identityOf(k, combiner, type);
    auto add = [&](const Index &trip, const Vals &total) {
      return Vals{combine(combiner, total[0], term(positionAt(trip)))};
    };
    auto ownTotal = [&] {
      return BlockedSum::ofReduction(combiner, type).loop(k, ownTrips(), 1, {identity}, add)[0];
    };
    return join(combiner, ifExists(ownTotal, identity));
  }

  /// The combination of all members' values.
  Val join(graph::Combiner combiner, Val total) {
    // In each round, every member combines the results of up to `radix` members.
    constexpr int64_t radix = 16;
    for (int64_t joined = 1; joined < members; joined *= radix) {
      const Pointer totals = k.array("totals", total.type(), groupSize, localSpace);
      (totals + item).store(total);
      barrier(k);
      const int64_t count = std::min(radix, members / joined), stride = joined * spacing;
      const Pointer first = totals + (item - member / joined % count * stride);
      total = first.load();
      for (int64_t other = 1; other < count; ++other)
        total = combine(combiner, total, (first + other * stride).load());
    }
    return total;
  }

  void forEachPosition(function_ref<void(const Index &)> body) {
    k.when(exists, [&] { k.loop(ownTrips(), [&](const Index &trip) { body(positionAt(trip)); }); });
  }

  Val ifExists(function_ref<Val()> load, Val otherwise) { return loadIf(exists, load, otherwise); }

  void once(function_ref<void()> body) { k.when(exists & k.less(member, 1), body); }

  void normalizeInRegisters(graph::NormOp norm, const Box &rows) {
    // A team with no row reads the last, whose team is in its group, and stores after the barriers.
    const Indices at = coordinatesIn(k, rows, k.min(row, lastOf(k, shape.count)));
    auto sum = [&](Val own) { return join(graph::Combiner::Sum, own); };
    normalizeHeldRow(k, norm, at, {member, members, sum}, [&](const Indices &place, Val values) {
      k.when(exists, [&] { storeAccumulators(k, norm, place, values, wholeVector); });
    });
  }

  int64_t size() const { return members; }

  Index row;

private:
  bool isEven() const { return isSame(shape.length % members, 0); }

  LoopRange ownTrips() const {
    return {"i", 0,
            isEven() ? k.size(shape.length / members)
                     : (k.size(shape.length) + (members - 1) - member) / members};
  }

  Index positionAt(const Index &trip) {
    const Index position = trip * members + member;
    return isEven() ? position : k.bind(k.value(position), 0, shape.length.max() - 1);
  }

  KernelBuilder &k;
  const Rows shape;
  const int64_t members, groupSize;
  /// The distance between the work-items of a team.
  const int64_t spacing;
  const Index item, member;
  Val exists;
};

/// Adds the kernel with teams, and one in which a work-item takes a row alone.
void addRowKernels(PlanBuilder &plan, Operation *op, const Rows &shape, const Teams &best,
                   function_ref<void(KernelBuilder &, Team &)> body) {
  addChoice(plan, best.members > 1 ? 2 : 1, [&](size_t alternative) {
    KernelBuilder k(plan, op, op->getName().stripDialect());
    const Teams teams = alternative == 0 ? best : Teams();
    auto build = [&](const Index &group, const Index &item) {
      Team team(k, shape, teams, group, item);
      body(k, team);
    };
    if (teams.members == 1)
      launchItems(k, shape.count, [&](const Index &row) { build(row, 0); });
    else
      launchGroups(k, ceilDiv(shape.count, teams.teams), teams.members * teams.teams, build);
  });
}

/// Whether the reduction reads neighbouring terms from neighbouring addresses.
bool readsAlongTerms(graph::ReduceOp op) {
  const SmallVector<int64_t> domain = graph::domainOf(op.getBody());
  unsigned innermost = domain.size() - 1;
  while (innermost > 0 && domain[innermost] == 1)
    --innermost;
  auto check = [&](graph::ReadOp read) {
    const Indices at = applyMap(read.getMap(), domainIndices(domain));
    const std::optional<int64_t> stride =
        addressOf(read.getTensor(), at).offset.strideOf(innermost);
    return stride && std::abs(*stride) > 1 ? WalkResult::interrupt() : WalkResult::advance();
  };
  return !op.getBody().walk(check).wasInterrupted();
}

} // namespace

void addReduction(PlanBuilder &plan, graph::ReduceOp op, const GroupLimits &limits) {
  const Box results = graph::boxOf(op), terms = graph::limitsOf(op);
  const SizeExpr rows = countOf(results), length = countOf(terms);
  if (length.max() < leastSharedLength)
    return addPlain(plan, op);
  const graph::Combiner combiner = op.getCombiner();
  const Type type = op.getComputedType();
  auto termAt = [&](KernelBuilder &k, Indices at, const Index &position) {
    at.append(coordinatesIn(k, terms, position));
    return emitRegion(k, op.getBody(), at);
  };
  auto finish = [&](KernelBuilder &k, Team &team, function_ref<Val(const Index &)> term) {
    const Val total = team.reduce(combiner, type, term);
    team.once([&] { storeElements(k, op, coordinatesIn(k, results, team.row), total); });
  };
  auto addKernels = [&](const Rows &shape, function_ref<void(KernelBuilder &, Team &)> body) {
    addRowKernels(plan, op, shape, teamsFor(shape.typical(), limits), body);
  };

  // A few long rows would leave most of the device idle, so a first kernel reduces pieces of them.
  constexpr int64_t pieceLength = 4096, leastPieces = 4, itemsPerRow = 64;
  const SizeExpr pieces = ceilDiv(length, pieceLength);
  const bool isContiguous = readsAlongTerms(op);
  if (typicalOf(pieces) < leastPieces || typicalOf(rows) * itemsPerRow > limits.busyItems)
    return addKernels({rows, length, isContiguous}, [&](auto &k, Team &team) {
      const Indices result = coordinatesIn(k, results, team.row);
      finish(k, team, [&](const Index &position) { return termAt(k, result, position); });
    });

  const OpBuffer partials = plan.opWorkspace().reserve("partials", type, rows.max() * pieces.max());
  addKernels({rows * pieces, pieceLength, isContiguous}, [&](KernelBuilder &k, Team &team) {
    const auto [piece, row] = splitBy(k, team.row, rows);
    const Indices result = coordinatesIn(k, results, row);
    const Val total = team.reduce(combiner, type, [&](const Index &within) {
      const Index position = piece * pieceLength + within;
      return loadIf(
          k.less(position, k.size(length)), [&] { return termAt(k, result, position); },
          identityOf(k, combiner, type));
    });
    team.once([&] { (k.opBuffer(partials) + team.row).store(total); });
  });
  addKernels({rows, pieces, false}, [&](KernelBuilder &k, Team &team) {
    const Pointer first = k.opBuffer(partials) + team.row;
    finish(k, team,
           [&](const Index &piece) { return (first + k.multiply(piece, k.size(rows))).load(); });
  });
}

void addRowOperation(PlanBuilder &plan, graph::ProducerOp op, const Teams &teams) {
  const Value input = op->getOperand(0);
  const ArrayRef<int64_t> shape = graph::shapeOf(input);
  const Box rows = graph::boxOf(op).dropBack(1);
  const Type type = accumulatorTypeFor(op.getComputedType());
  const Rows rowShape{countOf(rows), graph::limitsOf(op).count(), /*isContiguous=*/true};
  addRowKernels(plan, op, rowShape, teams, [&](KernelBuilder &k, Team &team) {
    if (auto norm = dyn_cast<graph::NormOp>(*op);
        norm && hasVectorRows(norm) && holdsRow(team.size(), shape.back()))
      return team.normalizeInRegisters(norm, rows);
    const Indices row = coordinatesIn(k, rows, team.row);
    auto indicesOf = [&](const Index &position) {
      Indices at = row;
      at.push_back(position);
      return at;
    };
    auto element = [&](const Index &at) { return loadAs(k.at(input, indicesOf(at)), type); };
    auto sum = [&](function_ref<Val(const Index &)> term) {
      return team.reduce(graph::Combiner::Sum, type, term);
    };
    auto store = [&](function_ref<Val(const Index &)> value) {
      team.forEachPosition(
          [&](const Index &at) { storeAccumulators(k, op, indicesOf(at), value(at)); });
    };

    if (auto norm = dyn_cast<graph::NormOp>(*op)) {
      Val mean;
      auto deviation = [&](const Index &at) { return mean ? element(at) - mean : element(at); };
      if (norm.getCentered()) {
        // Shifted by the first element, a row of equal values has exactly that mean. The barriers
        // of the sums come between this load and any store over it.
        mean = team.ifExists([&] { return element(0); }, k.floating(0, type));
        mean = (mean + sum(deviation) / shape.back()).named("mean");
      }
      const Val squares = sum([&](const Index &at) {
        const Val value = deviation(at);
        return value * value;
      });
      const RowDivisor divisor(op,
                               sqrt(squares / shape.back() + norm.getEpsilon().convertToDouble()));
      return store([&](const Index &at) { return divisor.divide(deviation(at)); });
    }
    const Val largest = team.reduce(graph::Combiner::Max, type, element).named("largest");
    auto weight = [&](const Index &at) { return exp(element(at) - largest); };
    const RowDivisor divisor(op, sum(weight));
    store([&](const Index &at) { return divisor.divide(weight(at)); });
  });
}

} // namespace castnn::opencl

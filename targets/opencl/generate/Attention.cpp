// Fused attention with an online softmax, as in FlashAttention. A work-group keeps some queries in
// local memory while blocks of keys and values pass through it.
#include "compiler/generate/BlockedSum.h"
#include "compiler/generate/ScalarRegion.h"
#include "compiler/select/AttentionSelection.h"
#include "targets/opencl/generate/Generators.h"
#include "targets/opencl/generate/WorkItems.h"
#include "targets/opencl/schedule/AttentionTile.h"

#include <cfloat>
#include <cmath>

using namespace mlir;

namespace castnn::opencl {
namespace {

constexpr int64_t lanes = vectorLanes;

/// The way in which the four elements of a piece run, as an index into a matrix's sizes.
enum Direction : uint8_t { Down, Across };

/// The part of an attention that a run computes.
struct LiveAttention {
  explicit LiveAttention(graph::AttentionOp op)
      : heads(graph::boxOf(op).dropBack(2)), queries(graph::boxOf(op).size(-2)),
        keys(graph::limitsOf(op).count()),
        work(flattened(heads) + Box(attentionShapeOf(op).queries, queries)) {}

  Box heads;
  SizeExpr queries, keys;
  /// The heads, numbered with no gaps, by the queries.
  Box work;
};

/// One head of an attention, and the steps that do not depend on who shares the work.
struct Head {
  Indices indices(const Index &row, const Index &column) const {
    Indices at = delinearize(number, graph::shapeOf(op->getResult(0)).drop_back(2));
    at.append({row, column});
    return at;
  }
  Pointer at(Value tensor, const Index &row, const Index &column) const {
    return k.at(tensor, indices(row, column));
  }

  Val score(const Index &query, const Index &key, Val dotProduct) {
    return emitRegion(k, op.getScore(), indices(query, key), dotProduct.get());
  }
  /// A guarded op keeps NaN out of its accumulators. The total gets it, and so zeroes the row.
  Val forAccumulators(Val factor) {
    return op.getGuarded() ? select(factor != factor, factor.like(0), factor) : factor;
  }
  Val scaleFor(Val total) {
    if (op.getGuarded())
      return select(total > 0, 1 / total, total.like(0));
    // With no keys, the result is an empty sum.
    const Index keys = k.size(graph::limitsOf(op).count());
    return keys.min() > 0 ? 1 / total : select(k.less(0, keys), 1 / total, total.like(0));
  }

  KernelBuilder &k;
  graph::AttentionOp op;
  Index number;
};

/// Passes over NaN in `candidate`, which reaches the total anyway.
Val greater(Val best, Val candidate) { return select(best < candidate, candidate, best); }

/// How many keys are summed one after another: a block of the sum over all of them.
int64_t keysPerPart(KernelBuilder &k, const AttentionShape &shape) {
  const BlockedSum sum = BlockedSum::ofProducts(k.f32());
  return sum.fitsOneBlock(shape.keys) ? shape.keys : sum.blockTerms();
}

class GroupEmitter {
public:
  /// `group` is a head and a tile of its queries.
  GroupEmitter(KernelBuilder &k, graph::AttentionOp op, const AttentionTile &tile,
               const Indices &group, const Index &item)
      : k(k), op(op), shape(attentionShapeOf(op)), live(op), tile(tile),
        head{k, op, positionIn(k, live.heads, named(k, group[0], "head"))},
        firstQuery(named(k, group[1] * tile.queries(), "first")), item(item),
        member(named(k, item % tile.members, "member")),
        firstRow(named(k, item / tile.members * tile.rows, "row")),
        depth(roundUp(shape.depth, AttentionTile::run)),
        queryStride(AttentionTile::queryStride(shape)), vectors(ceilDiv(shape.width, tile.keys())),
        queries(k.array("queries", k.f32(), tile.queries() * queryStride, localSpace)),
        block(k.array("block", k.f32(), tile.blockElements(shape), localSpace)),
        weights(k.array("weights", k.f32(), tile.queries() * tile.keyStride(), localSpace)),
        parts(k.array("parts", k.f32(), tile.queries() * tile.members, localSpace)) {}

  void emit() {
    const SmallVector<Piece> pieces = piecesOfRows(tile.queries(), depth);
    const Vals firstKeys = fetchKeys(0);
    deposit(fetch(op.getQuery(), pieces, {firstQuery, 0}, Across, live.queries), pieces, queries,
            queryStride, Across);
    Vals state(tile.rows, k.floating(-FLT_MAX, k.f32()));
    state.append(tile.rows, k.floating(0, k.f32()));
    state.append(tile.rows * vectors, zeros());
    state.append(firstKeys);
    const Index blocks = k.size(ceilDiv(live.keys, tile.keys()));
    const int64_t blocksPerPart = ceilDiv(keysPerPart(k, shape), tile.keys());
    if (blocks.max() <= blocksPerPart)
      state = addBlocks(0, blocks, state);
    else
      state = k.loop({"part", 0, blocks, blocksPerPart}, state,
                     [&](const Index &first, const Vals &earlier) {
                       return addPart(first, k.min(first + blocksPerPart, blocks), earlier);
                     });
    const Vals totals = joinTeam(totalsIn(state), [](Val lhs, Val rhs) { return lhs + rhs; });
    for (int64_t row = 0; row < tile.rows; ++row)
      for (int64_t vector = 0; vector < vectors; ++vector)
        store(firstQuery + firstRow + row, member * lanes + vector * tile.keys(),
              accumulatorsIn(state)[row * vectors + vector] * head.scaleFor(totals[row]));
  }

private:
  using Part = MutableArrayRef<Val>;
  struct Piece {
    Index row, column;
    Val exists;
  };

  /// What a work-item carries from block to block. Its totals cover its own keys.
  Part runningMaxIn(Vals &state) const { return Part(state).take_front(tile.rows); }
  Part totalsIn(Vals &state) const { return Part(state).slice(tile.rows, tile.rows); }
  Part accumulatorsIn(Vals &state) const {
    return Part(state).slice(2 * tile.rows, tile.rows * vectors);
  }
  Part keysIn(Vals &state) const { return Part(state).drop_front((2 + vectors) * tile.rows); }

  Val zeros() { return k.floating(0, VectorType::get(lanes, k.f32())); }

  Vals addBlocks(const Index &first, const Index &end, const Vals &state) {
    return k.loop({"block", first, end}, state, [&](const Index &number, Vals carried) {
      addBlock(number * tile.keys(), carried);
      return carried;
    });
  }

  /// Sums some blocks from zero, and then adds what came before them.
  Vals addPart(const Index &first, const Index &end, Vals earlier) {
    Vals state = earlier;
    llvm::fill(totalsIn(state), k.floating(0, k.f32()));
    llvm::fill(accumulatorsIn(state), zeros());
    state = addBlocks(first, end, state);
    for (int64_t row = 0; row < tile.rows; ++row) {
      const Val decay = exp(runningMaxIn(earlier)[row] - runningMaxIn(state)[row]).named("decay");
      totalsIn(state)[row] = fma(totalsIn(earlier)[row], decay, totalsIn(state)[row]);
      for (int64_t at = row * vectors; at < (row + 1) * vectors; ++at)
        accumulatorsIn(state)[at] = fma(accumulatorsIn(earlier)[at], head.forAccumulators(decay),
                                        accumulatorsIn(state)[at]);
    }
    return state;
  }

  /// The loads of the values, and then of the next keys, overlap the GEMM before their use.
  void addBlock(const Index &firstKey, Vals &state) {
    const Part runningMax = runningMaxIn(state), totals = totalsIn(state),
               accumulators = accumulatorsIn(state);
    deposit(keysIn(state), piecesOfKeys(), block, tile.keyStride(), Down);
    const SmallVector<Piece> pieces = piecesOfRows(tile.keys(), tile.valueStride(shape));
    const Vals values = fetch(op.getValue(), pieces, {firstKey, 0}, Across, live.keys);
    barrier(k);
    const Vals dotProducts =
        multiply(queries, queryStride, tile.keyStride(), depth, Vals(tile.rows, zeros()));
    Vals scores, best(runningMax.begin(), runningMax.end());
    for (int64_t row = 0; row < tile.rows; ++row) {
      const Index query = k.min(firstQuery + firstRow + row, lastOf(k, live.queries));
      for (int64_t lane = 0; lane < lanes; ++lane) {
        const Index key = firstKey + member * lanes + lane;
        const Val score = head.score(query, k.min(key, lastOf(k, live.keys)),
                                     extractLane(dotProducts[row], lane));
        scores.push_back(select(k.less(key, k.size(live.keys)), score, score.like(-HUGE_VAL)));
        best[row] = greater(best[row], scores.back());
      }
    }
    best = joinTeam(best, greater);

    deposit(values, pieces, block, tile.valueStride(shape), Across);
    llvm::copy(fetchKeys(firstKey + tile.keys()), keysIn(state).begin());
    for (int64_t row = 0; row < tile.rows; ++row) {
      const Val decay = exp(std::exchange(runningMax[row], best[row]) - best[row]).named("decay");
      totals[row] = totals[row] * decay;
      for (Val &sum : accumulators.slice(row * vectors, vectors))
        sum = sum * head.forAccumulators(decay);
      Vals own;
      for (const Val score : ArrayRef(scores).slice(row * lanes, lanes)) {
        const Val weight = exp(score - best[row]);
        totals[row] = totals[row] + weight;
        own.push_back(head.forAccumulators(weight));
      }
      (weights + ((firstRow + row) * tile.keyStride() + member * lanes))
          .storeVector(vectorOf(own), wholeVector);
    }
    barrier(k);
    llvm::copy(multiply(weights, tile.keyStride(), tile.valueStride(shape), tile.keys(),
                        Vals(accumulators.begin(), accumulators.end())),
               accumulators.begin());
    barrier(k);
  }

  /// Where this work-item's pieces of four elements start, in a tile of `rows` x `columns`.
  SmallVector<Piece> piecesOfRows(int64_t rows, int64_t columns) {
    return ownPieces({rows, columns / lanes},
                     [](const Indices &at) -> Piece { return {at[0], at[1] * lanes}; });
  }
  /// These run down the columns. Neighbours read a run of one key, and write to different banks.
  SmallVector<Piece> piecesOfKeys() {
    return ownPieces({depth / AttentionTile::run, tile.keys(), AttentionTile::run / lanes},
                     [](const Indices &at) -> Piece {
                       return {at[0] * AttentionTile::run + at[2] * lanes, at[1]};
                     });
  }
  SmallVector<Piece> ownPieces(const Shape &order, function_ref<Piece(const Indices &)> place) {
    SmallVector<Piece> pieces;
    for (int64_t first = 0; first < product(order); first += tile.groupSize()) {
      pieces.push_back(place(delinearize(k.min(item + first, product(order) - 1), order)));
      pieces.back().exists = k.less(item + first, product(order));
    }
    return pieces;
  }

  /// Loads pieces that run along `axis`, with zeros outside the matrix. Its other axis counts
  /// queries or keys, of which a run has `count`.
  Vals fetch(Value tensor, ArrayRef<Piece> pieces, const Piece &origin, Direction axis,
             const SizeExpr &count) {
    const int64_t length = graph::shapeOf(tensor).take_back(2)[axis];
    Indices sizes(2, k.size(count));
    sizes[axis] = length;
    auto load = [&](const Piece &piece, int64_t lane, Lanes used) {
      Indices at = {origin.row + piece.row, origin.column + piece.column};
      at[axis] += lane;
      const Val inside = k.less(at[0], sizes[0]) & k.less(at[1], sizes[1]);
      at[axis] += used.index();
      return loadIf(
          inside, [&] { return loadAs(head.at(tensor, at[0], at[1]), k.f32(), used); },
          broadcast(k.floating(0, k.f32()), used.width));
    };
    return llvm::map_to_vector<4>(pieces, [&](const Piece &piece) {
      if (length % lanes == 0)
        return load(piece, 0, wholeVector);
      return vectorOf(llvm::map_to_vector(llvm::seq(lanes),
                                          [&](int64_t lane) { return load(piece, lane, {}); }));
    });
  }
  Vals fetchKeys(const Index &first) {
    return fetch(op.getKey(), piecesOfKeys(), {0, first}, Down, live.keys);
  }

  /// Stores what `fetch` gave in local memory.
  void deposit(ArrayRef<Val> fetched, ArrayRef<Piece> pieces, const Pointer &to, int64_t stride,
               Direction axis) {
    const Index step = wholeVector.index() * (axis == Down ? stride : 1);
    for (size_t number = 0; number < pieces.size(); ++number) {
      const Piece &piece = pieces[number];
      k.when(piece.exists, [&] {
        (to + (piece.row * stride + piece.column + step)).store(fetched[number], wholeVector);
      });
    }
  }

  /// Adds the team's rows of `lhs` times the member's columns of the block to `accumulators`.
  Vals multiply(const Pointer &lhs, int64_t lhsStride, int64_t blockStride, int64_t steps,
                const Vals &accumulators) {
    const int64_t across = std::ssize(accumulators) / tile.rows;
    const Pointer left = (lhs + firstRow * lhsStride).pinned("left");
    const Pointer right = (block + member * lanes).pinned("right");
    return k.loop({"k", 0, steps / lanes}, accumulators, [&](const Index &run, Vals partial) {
      Vals factors;
      for (int64_t row = 0; row < tile.rows; ++row)
        factors.push_back((left + (run * lanes + row * lhsStride)).loadVector(wholeVector));
      for (int64_t lane = 0; lane < lanes; ++lane)
        for (int64_t vector = 0; vector < across; ++vector) {
          const Val columns = (right + ((run * lanes + lane) * blockStride + vector * tile.keys()))
                                  .loadVector(wholeVector);
          for (auto [row, factor] : llvm::enumerate(factors)) {
            Val &sum = partial[row * across + vector];
            sum = fma(broadcast(extractLane(factor, lane), lanes), columns, sum);
          }
        }
      return partial;
    });
  }

  /// Gives every member the combination of all members' values for each of the team's rows.
  Vals joinTeam(ArrayRef<Val> own, function_ref<Val(Val, Val)> join) {
    auto partsOf = [&](int64_t row) { return parts + (firstRow + row) * tile.members; };
    for (int64_t row = 0; row < tile.rows; ++row)
      (partsOf(row) + member).store(own[row]);
    barrier(k);
    Vals joined(tile.rows);
    for (int64_t row = 0; row < tile.rows; ++row)
      for (int64_t first = 0; first < tile.members; first += lanes) {
        const Val four = (partsOf(row) + first).loadVector(wholeVector);
        for (int64_t lane = 0; lane < lanes; ++lane)
          joined[row] =
              joined[row] ? join(joined[row], extractLane(four, lane)) : extractLane(four, lane);
      }
    return joined;
  }

  void store(const Index &query, const Index &column, Val accumulators) {
    auto storeAt = [&](const Index &first, Val values, Lanes used) {
      k.when(k.less(query, k.size(live.queries)) & k.less(first, shape.width), [&] {
        storeAccumulators(k, op, head.indices(query, first + used.index()), values, used);
      });
    };
    if (shape.width % lanes == 0)
      return storeAt(column, accumulators, wholeVector);
    for (int64_t lane = 0; lane < lanes; ++lane)
      storeAt(column + lane, extractLane(accumulators, lane), {});
  }

  KernelBuilder &k;
  graph::AttentionOp op;
  const AttentionShape shape;
  const LiveAttention live;
  const AttentionTile tile;
  Head head;
  const Index firstQuery, item, member, firstRow;
  /// Padded.
  const int64_t depth, queryStride;
  /// Across the result, for each member.
  const int64_t vectors;
  const Pointer queries, block, weights, parts;
};

/// For any device: one work-item takes a query alone, one key at a time.
void emitQuery(KernelBuilder &k, Head head, const Index &query) {
  graph::AttentionOp op = head.op;
  const AttentionShape shape = attentionShapeOf(op);
  const Index keys = k.size(graph::limitsOf(op).count());
  const Val zero = k.floating(0, k.f32());
  const Pointer accumulators = k.array("accumulators", k.f32(), shape.width);
  const LoopRange columns = {"column", 0, shape.width};
  const Pointer part = k.array("part", k.f32(), shape.width);
  k.loop(columns, [&](const Index &column) { (accumulators + column).store(zero); });

  auto addKey = [&](const Index &key, const Vals &carried) {
    const Val dotProduct =
        k.loop({"k", 0, shape.depth}, {zero}, [&](const Index &at, const Vals &sum) {
          const Val lhs = head.at(op.getQuery(), query, at).load();
          return Vals{fma(lhs, head.at(op.getKey(), at, key).load(), sum[0])};
        })[0];
    const Val score = head.score(query, key, dotProduct), runningMax = greater(carried[0], score);
    const Val decay = exp(carried[0] - runningMax), weight = exp(score - runningMax);
    k.loop(columns, [&](const Index &column) {
      const Val earlier = (part + column).load() * head.forAccumulators(decay);
      const Val value = head.at(op.getValue(), key, column).load();
      (part + column).store(fma(value, head.forAccumulators(weight), earlier));
    });
    return Vals{runningMax, fma(carried[1], decay, weight)};
  };
  const int64_t step = keysPerPart(k, shape);
  auto addPart = [&](const Index &first, const Vals &earlier) {
    k.loop(columns, [&](const Index &column) { (part + column).store(zero); });
    const Vals own = k.loop({"key", first, k.min(first + step, keys)}, {earlier[0], zero}, addKey);
    const Val decay = exp(earlier[0] - own[0]);
    k.loop(columns, [&](const Index &column) {
      const Val before = (accumulators + column).load();
      (accumulators + column)
          .store(fma(before, head.forAccumulators(decay), (part + column).load()));
    });
    return Vals{own[0], fma(earlier[1], decay, own[1])};
  };
  const Val scale =
      head.scaleFor(k.loop({"part", 0, keys, step}, {zero.like(-FLT_MAX), zero}, addPart)[1]);
  k.loop(columns, [&](const Index &column) {
    storeAccumulators(k, op, head.indices(query, column), (accumulators + column).load() * scale);
  });
}

} // namespace

void addAttention(PlanBuilder &plan, graph::AttentionOp op, const AttentionTile &tile) {
  const LiveAttention live(op);
  const Box groups = tiled(live.work, 1, tile.queries());
  addChoice(plan, 2, [&](size_t alternative) {
    KernelBuilder k(plan, op, "attention");
    if (alternative == 1)
      return launchOver(k, live.work, [&](const Indices &at) {
        emitQuery(k, {k, op, positionIn(k, live.heads, at[0])}, at[1]);
      });
    launchGroups(k, countOf(groups), tile.groupSize(), [&](const Index &group, const Index &item) {
      GroupEmitter(k, op, tile, coordinatesIn(k, groups, group), item).emit();
    });
  });
}

} // namespace castnn::opencl

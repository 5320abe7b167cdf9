// Fused attention with an online softmax, as in FlashAttention. A work-group keeps some queries in
// local memory while blocks of keys and values pass through it.
#include "compiler/select/AttentionSelection.h"
#include "targets/opencl/generate/Generators.h"
#include "targets/opencl/generate/MmaAttention.h"
#include "targets/opencl/generate/QueryGroup.h"
#include "targets/opencl/schedule/AttentionTile.h"

#include <cfloat>

using namespace mlir;

namespace castnn::opencl {
namespace {

constexpr int64_t lanes = vectorLanes;

class GroupEmitter : QueryGroup {
public:
  GroupEmitter(KernelBuilder &k, graph::AttentionOp op, const AttentionTile &tile,
               const KeyParts &keyParts, const Indices &group, const Index &item)
      : QueryGroup(k, op, tile.queries(), keyParts, group), tile(tile), item(item),
        member(named(k, item % tile.members, "member")),
        firstRow(named(k, item / tile.members * tile.rows, "row")),
        depth(roundUp(shape.depth, AttentionTile::run)),
        queryStride(AttentionTile::queryStride(shape)), vectors(ceilDiv(shape.width, tile.keys())),
        queries(k.array("queries", k.f32(), tile.queries() * queryStride, localSpace)),
        block(k.array("block", k.f32(), tile.blockElements(shape), localSpace)),
        weights(k.array("weights", k.f32(), tile.queries() * tile.keyStride(), localSpace)),
        parts(k.array("parts", k.f32(), tile.queries() * tile.members, localSpace)) {}

  void emit() {
    findKeys(tile.rows, [&](int64_t row) { return firstRow + row; });
    const SmallVector<Piece> pieces = piecesOf(tile.queries(), depth);
    const Vals firstKeys = fetchKeys(keys.first);
    deposit(fetch(op.getQuery(), pieces, {firstQuery, 0}, Across, k.size(live.queries)), pieces,
            queries, queryStride, Across);
    Vals state(tile.rows, k.floating(-FLT_MAX, k.f32()));
    state.append(tile.rows, k.floating(0, k.f32()));
    state.append(tile.rows * vectors, zeros());
    state.append(firstKeys);
    const Index blocks = countBlocks(tile.keys());
    const int64_t blocksPerSum = ceilDiv(keysPerSum(k, op), tile.keys());
    if (blocks.max() <= blocksPerSum)
      state = addBlocks(0, blocks, state);
    else
      state = k.loop({"sum", 0, blocks, blocksPerSum}, state,
                     [&](const Index &first, const Vals &earlier) {
                       return addSum(first, k.min(first + blocksPerSum, blocks), earlier);
                     });
    const Vals totals = joinTeam(totalsIn(state), [](Val lhs, Val rhs) { return lhs + rhs; });
    for (int64_t row = 0; row < tile.rows; ++row)
      for (int64_t vector = 0; vector < vectors; ++vector)
        keyParts.writeFour(head, firstQuery + firstRow + row, keyPart,
                           member * lanes + vector * tile.keys(),
                           {{runningMaxIn(state)[row], totals[row]},
                            accumulatorsIn(state)[row * vectors + vector]});
  }

private:
  using Part = MutableArrayRef<Val>;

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
      addBlock(keys.first + number * tile.keys(), carried);
      return carried;
    });
  }

  /// Sums some blocks from zero, and then adds what came before them.
  Vals addSum(const Index &first, const Index &end, Vals earlier) {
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
    const SmallVector<Piece> pieces = piecesOf(tile.keys(), tile.valueStride(shape));
    const Vals values = fetch(op.getValue(), pieces, {firstKey, 0}, Across, keys.end);
    barrier(k);
    const Vals dotProducts =
        multiply(queries, queryStride, tile.keyStride(), depth, Vals(tile.rows, zeros()));
    Vals scores, best(runningMax.begin(), runningMax.end());
    for (int64_t row = 0; row < tile.rows; ++row) {
      const Index query = queryOf(firstRow + row);
      for (int64_t lane = 0; lane < lanes; ++lane) {
        scores.push_back(head.score(query, firstKey + member * lanes + lane, visible[row],
                                    extractLane(dotProducts[row], lane)));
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

  SmallVector<Piece> piecesOf(int64_t rows, int64_t columns) {
    return piecesOfRows(k, item, tile.groupSize(), rows, columns);
  }
  /// These run down the columns. Neighbours read a run of one key, and write to different banks.
  SmallVector<Piece> piecesOfKeys() {
    return ownPieces(k, item, tile.groupSize(),
                     {depth / AttentionTile::run, tile.keys(), AttentionTile::run / lanes},
                     [](const Indices &at) -> Piece {
                       return {at[0] * AttentionTile::run + at[2] * lanes, at[1]};
                     });
  }

  Vals fetch(Value tensor, ArrayRef<Piece> pieces, const Piece &origin, Direction axis,
             const Index &count) {
    return llvm::map_to_vector<4>(pieces, [&](const Piece &piece) {
      return head.loadFour(tensor, {origin.row + piece.row, origin.column + piece.column}, axis,
                           count, k.f32());
    });
  }
  Vals fetchKeys(const Index &first) {
    return fetch(op.getKey(), piecesOfKeys(), {0, first}, Down, keys.end);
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

  const AttentionTile tile;
  const Index item, member, firstRow;
  /// Padded.
  const int64_t depth, queryStride;
  /// Across the result, for each member.
  const int64_t vectors;
  const Pointer queries, block, weights, parts;
};

} // namespace

void addAttention(PlanBuilder &plan, graph::AttentionOp op, const AttentionTile &tile,
                  int64_t mostParts, const std::optional<MmaAttentionTile> &onCores) {
  KeyParts parts(plan, op, AttentionTile::partKeys, mostParts);
  const Box groups = tiled(LiveAttention(op).work, 1, tile.queries()) + parts.box();
  SmallVector<KeyParts::Launcher> launchers;
  if (onCores)
    launchers.emplace_back([&](KernelBuilder &k) { launchMmaAttention(k, op, *onCores, parts); });
  launchers.emplace_back([&](KernelBuilder &k) {
    launchGroups(k, countOf(groups), tile.groupSize(), [&](const Index &group, const Index &item) {
      GroupEmitter(k, op, tile, parts, coordinatesIn(k, groups, group), item).emit();
    });
  });
  parts.addKernels(plan, launchers);
}

} // namespace castnn::opencl

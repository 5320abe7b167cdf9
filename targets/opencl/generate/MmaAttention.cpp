// Attention on tensor cores, after FlashAttention-2. A warp keeps its queries, scores and results
// in registers, while blocks of keys and values pass through local memory.
#include "targets/opencl/generate/MmaAttention.h"
#include "targets/opencl/generate/QueryGroup.h"
#include "targets/opencl/generate/WarpTile.h"

#include <cfloat>

using namespace mlir;

namespace castnn::opencl {
namespace {

constexpr int64_t lanes = vectorLanes;

class GroupEmitter : QueryGroup {
public:
  GroupEmitter(KernelBuilder &k, graph::AttentionOp op, const MmaAttentionTile &tile,
               const KeyParts &keyParts, const Indices &group, const Index &item)
      : QueryGroup(k, op, tile.queries(), keyParts, group), tile(tile), item(item),
        firstRow(named(k, item / warpSize, "warp") * tile.rows),
        warp(k, tile.input, tile.rows, MmaAttentionTile::width(shape), /*isWide=*/false, item),
        perPack(termsPerPack(tile.input)), ownRows(tile.rows / WarpTile::quads),
        stagedKeys(
            k.array("keys", k.ir().getI32Type(), tile.keys * tile.keyStride(shape), localSpace)),
        stagedValues(k.array("values", k.ir().getI32Type(),
                             tile.valueRows() * MmaAttentionTile::valueStride(shape), localSpace)) {
  }

  void emit() {
    findKeys(ownRows, [&](int64_t row) { return rowOf(row); });
    Vals state(ownRows, k.floating(-FLT_MAX, k.f32()));
    state.append(ownRows, k.floating(0, k.f32()));
    state.append(warp.zeros());
    state.append(fetch(keys.first));
    loadQueries();
    const Index blocks = countBlocks(tile.keys);
    state = k.loop({"block", 0, blocks}, state, [&](const Index &number, Vals carried) {
      addBlock(keys.first + number * tile.keys, carried);
      return carried;
    });
    for (Val &total : totalsIn(state))
      total = joinLanes(total, WarpTile::members, [](Val lhs, Val rhs) { return lhs + rhs; });
    for (const Accumulators &result : warp.unpack(accumulatorsIn(state))) {
      const int64_t row = (result.row - warp.quad).constant() / WarpTile::quads;
      keyParts.writeFour(head, firstQuery + rowOf(row), keyPart, result.column,
                         {{runningMaxIn(state)[row], totalsIn(state)[row]}, result.values});
    }
  }

private:
  using Part = MutableArrayRef<Val>;

  /// What a lane carries from block to block. Its totals cover its own keys.
  Part runningMaxIn(Vals &state) const { return Part(state).take_front(ownRows); }
  Part totalsIn(Vals &state) const { return Part(state).slice(ownRows, ownRows); }
  Part accumulatorsIn(Vals &state) const {
    return Part(state).slice(2 * ownRows, warp.fragmentsDown() * warp.blocks() * lanes);
  }
  Part fetchedIn(Vals &state) const { return {accumulatorsIn(state).end(), state.end()}; }

  Index rowOf(int64_t own) const { return firstRow + warp.quad + own * WarpTile::quads; }

  /// The vectors that hold four packs of a query or a key, as they are stored.
  void appendPacks(Vals &vectors, Value tensor, Indices at, Direction axis, const Index &count) {
    at[axis] = at[axis] * perPack;
    for (int64_t vector = 0; vector < perPack; ++vector, at[axis] += lanes)
      vectors.push_back(head.loadFour(tensor, at, axis, count, storedType(tensor)));
  }
  static Type storedType(Value tensor) { return graph::typeOf(tensor).getElementType(); }

  void loadQueries() {
    for (int64_t first = 0; first < tile.depth(shape); first += 2 * mmaDepth)
      for (int64_t row = 0; row < ownRows; ++row) {
        Vals vectors;
        appendPacks(vectors, op.getQuery(), {firstQuery + rowOf(row), first + warp.member * lanes},
                    Across, k.size(live.queries));
        queries.push_back(rounded(tile.input, packsAlong(tile.input, vectors)).named("query"));
      }
  }

  SmallVector<Piece> piecesOfKeys() {
    return piecesOfRows(k, item, tile.groupSize(), tile.keys, tile.depth(shape));
  }
  SmallVector<Piece> piecesOfValues() {
    return piecesOfRows(k, item, tile.groupSize(), tile.valueRows(),
                        MmaAttentionTile::width(shape));
  }

  /// Loads the work-item's share of a block, which stays as it is stored until it is needed.
  Vals fetch(const Index &firstKey) {
    Vals vectors;
    for (const Piece &piece : piecesOfKeys())
      appendPacks(vectors, op.getKey(), {piece.column, firstKey + piece.row}, Down, keys.end);
    for (const Piece &piece : piecesOfValues())
      for (int64_t term = 0; term < perPack; ++term)
        vectors.push_back(head.loadFour(op.getValue(),
                                        {firstKey + piece.row * perPack + term, piece.column},
                                        Across, keys.end, storedType(op.getValue())));
    return vectors;
  }

  void deposit(ArrayRef<Val> fetched) {
    auto store = [&](const Piece &piece, const Pointer &row, Val packs) {
      k.when(piece.exists,
             [&] { (row + piece.column).storeVector(rounded(tile.input, packs), wholeVector); });
      fetched = fetched.drop_front(perPack);
    };
    for (const Piece &piece : piecesOfKeys())
      store(piece, stagedKeys + piece.row * tile.keyStride(shape),
            packsAlong(tile.input, fetched.take_front(perPack)));
    for (const Piece &piece : piecesOfValues()) {
      // A lane has the weights of two neighbouring keys. In TF32 those are its two packs.
      const Index within = piece.row % mmaDepth;
      const Index row = perPack > 1
                            ? piece.row
                            : piece.row - within + within % 2 * WarpTile::members + within / 2;
      store(piece, stagedValues + row * MmaAttentionTile::valueStride(shape),
            packsAcross(tile.input, fetched.take_front(perPack)));
    }
  }

  /// For each of the lane's rows, two of each eight keys.
  SmallVector<Vals> dotProducts() {
    SmallVector<Vals> rows(ownRows);
    const Pointer own = stagedKeys + (warp.quad * tile.keyStride(shape) + warp.member * lanes);
    for (int64_t key = 0; key < tile.keys; key += mmaColumns) {
      Vals sums(warp.fragmentsDown(), k.floating(0, VectorType::get(lanes, k.f32())));
      const Val *query = queries.begin();
      for (int64_t first = 0; first < tile.depth(shape); first += 2 * mmaDepth) {
        const Val packs =
            (own + (key * tile.keyStride(shape) + first)).loadVector(wholeVector).named("key");
        for (Val &sum : sums) {
          for (const int64_t half : {0, 1})
            sum = mma(tile.input, leftFragment(query[0], query[1], half),
                      extractLane(packs, 2 * half), extractLane(packs, 2 * half + 1), sum);
          query += 2;
        }
      }
      for (int64_t row = 0; row < ownRows; ++row)
        for (const int64_t column : {0, 1})
          rows[row].push_back(extractLane(sums[row / 2], row % 2 * 2 + column));
    }
    return rows;
  }

  /// Turns one row's dot products into weights, and gives the factor for what came before them.
  Val weigh(int64_t row, const Index &firstKey, Vals &values, Val &runningMax, Val &total) {
    // Like `greater`, this passes over NaN.
    auto larger = [&](Val lhs, Val rhs) {
      return k.create<arith::MaxNumFOp>(lhs.get(), rhs.get());
    };
    const Index query = queryOf(rowOf(row));
    Val best = runningMax;
    for (int64_t number = 0; number < std::ssize(values); ++number) {
      const Index key = firstKey + number / 2 * mmaColumns + warp.member * 2 + number % 2;
      values[number] = head.score(query, key, visible[row], values[number]);
      best = larger(best, values[number]);
    }
    best = joinLanes(best, WarpTile::members, larger).named("best");
    const Val decay = exp(std::exchange(runningMax, best) - best).named("decay");
    total = total * decay;
    for (Val &value : values) {
      const Val weight = exp(value - best);
      total = total + weight;
      value = head.forAccumulators(weight);
    }
    return head.forAccumulators(decay);
  }

  /// The accumulators of one instruction are laid out as the left operand of the next.
  void addValues(ArrayRef<Vals> weights, Part accumulators) {
    const int64_t stride = MmaAttentionTile::valueStride(shape);
    for (int64_t first = 0; first < tile.valueRows(); first += mmaDepth) {
      Vals lefts, rights;
      for (int64_t upper = 0; upper < ownRows; upper += 2) {
        Vals terms;
        for (const int64_t which : {0, 1})
          for (const Vals &row : weights.slice(upper, 2))
            llvm::append_range(
                terms, ArrayRef(row).slice((first / WarpTile::members + which) * perPack, perPack));
        lefts.push_back(rounded(tile.input, packsOf(tile.input, terms)));
      }
      for (int64_t block = 0; block < warp.blocks(); ++block)
        for (const int64_t which : {0, 1}) {
          const Index row = first + which * WarpTile::members + warp.member;
          rights.push_back((stagedValues + (row * stride + warp.loadedColumn(block)))
                               .loadVector(wholeVector)
                               .named("value"));
        }
      warp.multiply(lefts, rights, accumulators);
    }
  }

  void addBlock(const Index &firstKey, Vals &state) {
    deposit(fetchedIn(state));
    barrier(k);
    llvm::copy(fetch(firstKey + tile.keys), fetchedIn(state).begin());
    SmallVector<Vals> weights = dotProducts();
    Vals decays;
    for (int64_t row = 0; row < ownRows; ++row)
      decays.push_back(
          weigh(row, firstKey, weights[row], runningMaxIn(state)[row], totalsIn(state)[row]));
    for (auto [number, sums] : llvm::enumerate(accumulatorsIn(state))) {
      const Val *decay = &decays[number / (warp.blocks() * lanes) * 2];
      sums = sums * vectorOf({decay[0], decay[0], decay[1], decay[1]});
    }
    addValues(weights, accumulatorsIn(state));
    barrier(k);
  }

  const MmaAttentionTile tile;
  const Index item, firstRow;
  const WarpTile warp;
  const int64_t perPack, ownRows;
  const Pointer stagedKeys, stagedValues;
  /// Four packs of each of the lane's rows, for each 16 of the depth.
  Vals queries;
};

} // namespace

void launchMmaAttention(KernelBuilder &k, graph::AttentionOp op, const MmaAttentionTile &tile,
                        const KeyParts &parts) {
  const Box groups = tiled(LiveAttention(op).work, 1, tile.queries()) + parts.box();
  launchGroups(k, countOf(groups), tile.groupSize(), [&](const Index &group, const Index &item) {
    GroupEmitter(k, op, tile, parts, coordinatesIn(k, groups, group), item).emit();
    allowApproximations(k);
  });
}

} // namespace castnn::opencl

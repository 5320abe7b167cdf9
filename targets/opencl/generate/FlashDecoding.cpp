// Attention for few queries, as in Flash-Decoding (Dao and others, 2023): work-items and groups
// share the keys, and their partial results are joined. See `DecodingTile`.
#include "compiler/select/AttentionSelection.h"
#include "targets/opencl/generate/Generators.h"
#include "targets/opencl/generate/KeyParts.h"
#include "targets/opencl/generate/Layers.h"

#include <cfloat>

using namespace mlir;

namespace castnn::opencl {
namespace {

Lanes lanesAlong(int64_t length) {
  return DecodingTile::lanesFor(length) > 1 ? wholeVector : Lanes();
}

Val zeros(KernelBuilder &k, Lanes lanes) { return broadcast(k.floating(0, k.f32()), lanes.width); }

struct Query {
  Head head;
  Index number;
};

/// A *row* is a query of any of the heads that share their keys and values, and the *batch* has the
/// other heads.
struct Decoding {
  Decoding(graph::AttentionOp op, const DecodingTile &tile, const KeyParts &parts)
      : op(op), shape(attentionShapeOf(op)), tile(tile), parts(parts),
        batch(graph::boxOf(op).slice(0, batchRank(op))),
        rows(graph::boxOf(op).slice(batch.rank(), graph::boxOf(op).rank() - 1)) {}

  /// `matrix` is a position in the batch, and `row` numbers those of a run.
  Query queryAt(KernelBuilder &k, const Index &matrix, const Index &row) const {
    const Index position = matrix * product(rows.shape()) + positionIn(k, rows, row);
    return {{k, op, position / shape.queries}, position % shape.queries};
  }

  graph::AttentionOp op;
  AttentionShape shape;
  DecodingTile tile;
  const KeyParts &parts;
  Box batch, rows;
};

class GroupEmitter {
public:
  /// `group` is a matrix of the batch, a tile of its rows, and a part of its keys.
  GroupEmitter(KernelBuilder &k, const Decoding &work, const Indices &group, const Index &item)
      : k(k), work(work), op(work.op), tile(work.tile), lanes(lanesAlong(work.shape.width)),
        vectors(tile.vectorsFor(work.shape.width)),
        matrix(positionIn(k, work.batch, named(k, group[0], "matrix"))),
        firstRow(named(k, group[1] * tile.rows, "first_row")), part(named(k, group[2], "part")),
        item(item), team(named(k, item / tile.members, "team")),
        member(named(k, item % tile.members, "member")),
        scores(k.array("scores", k.f32(), tile.rows * tile.groupSize(), localSpace)),
        weights(k.array("weights", k.f32(), tile.rows * tile.groupSize(), localSpace)) {
    for (int64_t row = 0; row < tile.rows; ++row) {
      const Index existing = k.min(firstRow + row, lastOf(k, countOf(work.rows)));
      Query &query = queries.emplace_back(work.queryAt(k, matrix, existing));
      visible.push_back(query.head.keysOf(query.number));
    }
    auto visibleTo = [&](const Index &row) { return visible[row.constant()]; };
    keys = work.parts.partOf(k, unionOf(k, op, tile.rows, visibleTo), part);
  }

  void emit() {
    Vals state(tile.rows, k.floating(-FLT_MAX, k.f32()));
    state.append(tile.rows, zeros(k, {}));
    state.append(tile.rows * vectors, zeros(k, lanes));
    joinTeams(
        k.loop({"step", keys.first, keys.end, tile.groupSize()}, state,
               [&](const Index &first, const Vals &earlier) { return step(first, earlier); }));
  }

private:
  /// A work-item carries each row's largest score, and then these.
  int64_t totalAt(int64_t row) const { return tile.rows + row; }
  int64_t sumsAt(int64_t row, int64_t vector) const {
    return 2 * tile.rows + row * vectors + vector;
  }
  Index columnOf(int64_t vector) const { return (member + vector * tile.members) * lanes.count; }

  /// Keys past the end repeat the last, so that no load waits for a branch.
  Index existing(const Index &key) {
    return k.bind(k.value(k.min(key, keys.end - 1)), 0, work.shape.keys - 1);
  }

  Vals dotProducts(const Index &key) {
    // Compilers start all the loads of a trip at once, and the queries' must fit the registers too.
    const int64_t mostUnrolled = tile.rows <= vectorLanes ? 16 : 4;
    const Lanes terms = lanesAlong(work.shape.depth);
    const int64_t loads = work.shape.depth / terms.count, run = std::gcd(loads, mostUnrolled);
    auto addRun = [&](const Index &number, Vals sums) {
      for (int64_t load = 0; load < run; ++load) {
        const Index at = (number * run + load) * terms.count + terms.index();
        const Val right = loadAs(queries[0].head.at(op.getKey(), at, key), k.f32(), terms);
        for (auto [query, sum] : llvm::zip_equal(queries, sums))
          sum = fma(loadAs(query.head.at(op.getQuery(), query.number, at), k.f32(), terms), right,
                    sum);
      }
      return sums;
    };
    Vals sums = k.loop({"k", 0, loads / run}, Vals(tile.rows, zeros(k, terms)), addRun);
    if (terms.width)
      for (Val &sum : sums)
        sum = (extractLane(sum, 0) + extractLane(sum, 1)) +
              (extractLane(sum, 2) + extractLane(sum, 3));
    return sums;
  }

  /// Four of the team's scores or weights.
  Val fourOf(const Pointer &array, int64_t row, const Index &first) const {
    return (array + (team * tile.members + first + row * tile.groupSize())).loadVector(wholeVector);
  }

  Vals step(const Index &firstKey, const Vals &earlier) {
    const Index key = firstKey + item;
    Vals own = dotProducts(existing(key));
    for (int64_t row = 0; row < tile.rows; ++row) {
      const KeyRange seen = {visible[row].first, k.min(visible[row].end, keys.end)};
      own[row] = queries[row].head.score(queries[row].number, key, seen, own[row]).named("score");
      (scores + (item + row * tile.groupSize())).store(own[row]);
    }
    barrier(k);
    Vals state = earlier;
    for (int64_t row = 0; row < tile.rows; ++row) {
      for (int64_t first = 0; first < tile.members; first += vectorLanes) {
        const Val four = fourOf(scores, row, first);
        for (int64_t lane = 0; lane < vectorLanes; ++lane)
          state[row] = greater(state[row], extractLane(four, lane));
      }
      (weights + (item + row * tile.groupSize())).store(exp(own[row] - state[row]));
      state[totalAt(row)] = zeros(k, {});
      std::fill_n(&state[sumsAt(row, 0)], vectors, zeros(k, lanes));
    }
    barrier(k);
    state = repeat(k, "four", tile.members / vectorLanes, /*unroll=*/vectors == 1, state,
                   [&](const Index &number, const Vals &sums) {
                     return addFourValues(firstKey, number * vectorLanes, sums);
                   });
    for (int64_t row = 0; row < tile.rows; ++row) {
      const Val decay = exp(earlier[row] - state[row]).named("decay");
      state[totalAt(row)] = fma(earlier[totalAt(row)], decay, state[totalAt(row)]);
      for (int64_t at = sumsAt(row, 0); at < sumsAt(row, vectors); ++at)
        state[at] = fma(earlier[at], queries[0].head.forAccumulators(decay), state[at]);
    }
    return state;
  }

  /// `first` counts the team's keys in this step.
  Vals addFourValues(const Index &firstKey, const Index &first, Vals state) {
    Head &head = queries[0].head;
    Vals factors;
    for (int64_t row = 0; row < tile.rows; ++row)
      factors.push_back(fourOf(weights, row, first));
    for (int64_t lane = 0; lane < vectorLanes; ++lane) {
      const Index key = firstKey + team * tile.members + first + lane, loaded = existing(key);
      Vals values;
      for (int64_t vector = 0; vector < vectors; ++vector) {
        const Index column = k.min(columnOf(vector) / lanes.count, lastVector()) * lanes.count;
        const Val value =
            loadAs(head.at(op.getValue(), loaded, column + lanes.index()), k.f32(), lanes);
        values.push_back(select(k.less(key, keys.end), value, value.like(0)));
      }
      for (int64_t row = 0; row < tile.rows; ++row) {
        const Val weight = extractLane(factors[row], lane), factor = head.forAccumulators(weight);
        state[totalAt(row)] = state[totalAt(row)] + weight;
        for (int64_t vector = 0; vector < vectors; ++vector)
          state[sumsAt(row, vector)] = fma(factor, values[vector], state[sumsAt(row, vector)]);
      }
    }
    return state;
  }

  int64_t lastVector() const { return work.shape.width / lanes.count - 1; }

  void joinTeams(const Vals &state) {
    const int64_t slots = tile.rows * tile.teams, width = work.shape.width;
    const PartialResults shared{k.array("team_softmaxes", k.f32(), slots * 2, localSpace),
                                k.array("team_sums", k.f32(), slots * width, localSpace), width};
    for (int64_t row = 0; row < tile.rows; ++row)
      for (int64_t vector = 0; vector < vectors; ++vector)
        k.when(k.less(columnOf(vector), width), [&] {
          shared.store(team + row * tile.teams, columnOf(vector),
                       {{state[row], state[totalAt(row)]}, state[sumsAt(row, vector)]}, lanes);
        });
    barrier(k);
    const int64_t across = lastVector() + 1;
    k.loop({"share", 0, tile.rows * across, tile.groupSize()}, [&](const Index &first) {
      const Index row = (first + item) / across, column = (first + item) % across * lanes.count;
      k.when(k.less(row, tile.rows) & k.less(firstRow + row, k.size(countOf(work.rows))), [&] {
        const Index existing = k.min(firstRow + row, product(work.rows.shape()) - 1);
        const Query query = work.queryAt(k, matrix, existing);
        work.parts.write(query.head, query.number, part, column,
                         shared.join(query.head, row * tile.teams, tile.teams, column, lanes),
                         lanes);
      });
    });
  }

  KernelBuilder &k;
  const Decoding &work;
  graph::AttentionOp op;
  const DecodingTile tile;
  /// Across the result, of which each member has `vectors`.
  const Lanes lanes;
  const int64_t vectors;
  const Index matrix, firstRow, part, item, team, member;
  const Pointer scores, weights;
  SmallVector<Query> queries;
  SmallVector<KeyRange> visible;
  /// The group's.
  KeyRange keys;
};

} // namespace

void addFlashDecoding(PlanBuilder &plan, graph::AttentionOp op, const DecodingTile &tile) {
  KeyParts parts(plan, op, tile.partKeys, tile.parts);
  if (tile.groupSize() == 1)
    return parts.addKernels(plan, {});
  const Decoding work(op, tile, parts);
  const Box groups =
      flattened(work.batch) + tiled(flattened(work.rows), 0, tile.rows) + parts.box();
  const KeyParts::Launcher launcher = [&](KernelBuilder &k) {
    launchGroups(k, countOf(groups), tile.groupSize(), [&](const Index &group, const Index &item) {
      GroupEmitter(k, work, coordinatesIn(k, groups, group), item).emit();
    });
  };
  parts.addKernels(plan, launcher);
}

} // namespace castnn::opencl

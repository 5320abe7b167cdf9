#include "targets/opencl/generate/AttentionHead.h"

#include "compiler/generate/BlockedSum.h"
#include "compiler/generate/ScalarRegion.h"
#include "compiler/select/AttentionSelection.h"

#include <cfloat>
#include <cmath>

using namespace mlir;

namespace castnn::opencl {

static SizeExpr keyCountOf(graph::AttentionOp op) { return graph::limitsOf(op).count(); }

LiveAttention::LiveAttention(graph::AttentionOp op)
    : heads(graph::boxOf(op).dropBack(2)), queries(graph::boxOf(op).size(-2)),
      work(flattened(heads) + Box(attentionShapeOf(op).queries, queries)) {}

SmallVector<Piece> ownPieces(KernelBuilder &k, const Index &item, int64_t groupSize,
                             const Shape &order, function_ref<Piece(const Indices &)> place) {
  SmallVector<Piece> pieces;
  for (int64_t first = 0; first < product(order); first += groupSize) {
    pieces.push_back(place(delinearize(k.min(item + first, product(order) - 1), order)));
    pieces.back().exists = k.less(item + first, product(order));
  }
  return pieces;
}

SmallVector<Piece> piecesOfRows(KernelBuilder &k, const Index &item, int64_t groupSize,
                                int64_t rows, int64_t columns) {
  return ownPieces(k, item, groupSize, {rows, columns / vectorLanes},
                   [](const Indices &at) -> Piece { return {at[0], at[1] * vectorLanes}; });
}

Val Head::loadFour(Value tensor, const Indices &first, Direction axis, const Index &count,
                   Type type) const {
  const int64_t length = graph::shapeOf(tensor).take_back(2)[axis];
  Indices sizes(2, count);
  sizes[axis] = length;
  auto load = [&](int64_t lane, Lanes used) {
    Indices place = first;
    place[axis] += lane;
    const Val inside = k.less(place[0], sizes[0]) & k.less(place[1], sizes[1]);
    place[axis] += used.index();
    return loadIf(
        inside, [&] { return loadAs(at(tensor, place[0], place[1]), type, used); },
        broadcast(k.floating(0, type), used.width));
  };
  if (length % vectorLanes == 0)
    return load(0, wholeVector);
  return vectorOf(
      llvm::map_to_vector(llvm::seq(vectorLanes), [&](int64_t lane) { return load(lane, {}); }));
}

Indices Head::indices(const Index &row, const Index &column) const {
  Indices at = delinearize(number, graph::shapeOf(op->getResult(0)).drop_back(2));
  at.append({row, column});
  return at;
}

KeyRange Head::keysOf(const Index &query) {
  const Index keys = k.size(keyCountOf(op));
  if (!op.getVisible())
    return {0, keys};
  auto limit = [&](int64_t which, StringRef name) {
    const Val given = convert(at(op.getVisible(), query, which).load(), k.ir().getIndexType());
    return k.bind(min(max(given, 0), k.value(keys)).named(name), 0, keys.max());
  };
  return {limit(0, "first_key"), limit(1, "key_end")};
}

Val Head::score(const Index &query, const Index &key, const KeyRange &visible, Val dotProduct) {
  const Index existing = k.min(key, lastOf(k, keyCountOf(op)));
  const Val score = emitRegion(k, op.getScore(), indices(query, existing), dotProduct.get());
  const Val isEarlier = k.less(key, visible.first);
  return select(~isEarlier & k.less(key, visible.end), score, score.like(-HUGE_VAL));
}

Val Head::forAccumulators(Val factor) {
  return op.getGuarded() ? select(factor != factor, factor.like(0), factor) : factor;
}

Val Head::scaleFor(Val total) {
  if (op.getGuarded())
    return select(total > 0, 1 / total, total.like(0));
  // With no keys, the result is an empty sum.
  const Index keys = k.size(keyCountOf(op));
  return keys.min() > 0 ? 1 / total : select(k.less(0, keys), 1 / total, total.like(0));
}

KeyRange unionOf(KernelBuilder &k, graph::AttentionOp op, int64_t count,
                 function_ref<KeyRange(const Index &)> rangeAt) {
  constexpr int64_t mostUnrolled = 8;
  const Index keys = k.size(keyCountOf(op));
  if (!op.getVisible())
    return {0, keys};
  auto widen = [&](const Index &number, const Vals &limits) {
    const KeyRange range = rangeAt(number);
    const Val hasKeys = k.less(range.first, range.end);
    return Vals{select(hasKeys, min(limits[0], k.value(range.first)), limits[0]),
                select(hasKeys, max(limits[1], k.value(range.end)), limits[1])};
  };
  const Vals limits =
      repeat(k, "query", count, count <= mostUnrolled, {k.value(keys), k.value(0)}, widen);
  return {k.bind(min(limits[0], limits[1]).named("first_seen"), 0, keys.max()),
          k.bind(limits[1].named("seen_end"), 0, keys.max())};
}

Val greater(Val best, Val candidate) { return select(best < candidate, candidate, best); }

int64_t keysPerSum(KernelBuilder &k, graph::AttentionOp op) {
  const BlockedSum sum = BlockedSum::ofProducts(k.f32());
  const int64_t keys = attentionShapeOf(op).keys;
  return sum.fitsOneBlock(keys) ? keys : sum.blockTerms();
}

void attendAlone(Head head, const Index &query, const KeyRange &keys,
                 function_ref<void(const Softmax &, const Index &, Val)> finish) {
  KernelBuilder &k = head.k;
  graph::AttentionOp op = head.op;
  const AttentionShape shape = attentionShapeOf(op);
  const Val zero = k.floating(0, k.f32());
  const Pointer accumulators = k.array("accumulators", k.f32(), shape.width);
  const LoopRange columns = {"column", 0, shape.width};
  const Pointer part = k.array("part", k.f32(), shape.width);
  k.loop(columns, [&](const Index &column) { (accumulators + column).store(zero); });

  auto addKey = [&](const Index &key, const Vals &carried) {
    const Val dotProduct =
        k.loop({"k", 0, shape.depth}, {zero}, [&](const Index &at, const Vals &sum) {
          const Val lhs = loadAs(head.at(op.getQuery(), query, at), k.f32());
          return Vals{fma(lhs, loadAs(head.at(op.getKey(), at, key), k.f32()), sum[0])};
        })[0];
    const Val score = emitRegion(k, op.getScore(), head.indices(query, key), dotProduct.get());
    const Val runningMax = greater(carried[0], score);
    const Val decay = exp(carried[0] - runningMax), weight = exp(score - runningMax);
    k.loop(columns, [&](const Index &column) {
      const Val earlier = (part + column).load() * head.forAccumulators(decay);
      const Val value = loadAs(head.at(op.getValue(), key, column), k.f32());
      (part + column).store(fma(value, head.forAccumulators(weight), earlier));
    });
    return Vals{runningMax, fma(carried[1], decay, weight)};
  };
  const int64_t step = keysPerSum(k, op);
  auto addPart = [&](const Index &first, const Vals &earlier) {
    k.loop(columns, [&](const Index &column) { (part + column).store(zero); });
    const Vals own =
        k.loop({"key", first, k.min(first + step, keys.end)}, {earlier[0], zero}, addKey);
    const Val decay = exp(earlier[0] - own[0]);
    k.loop(columns, [&](const Index &column) {
      const Val before = (accumulators + column).load();
      (accumulators + column)
          .store(fma(before, head.forAccumulators(decay), (part + column).load()));
    });
    return Vals{own[0], fma(earlier[1], decay, own[1])};
  };
  const Vals softmax =
      k.loop({"part", keys.first, keys.end, step}, {zero.like(-FLT_MAX), zero}, addPart);
  k.loop(columns, [&](const Index &column) {
    finish({softmax[0], softmax[1]}, column, (accumulators + column).load());
  });
}

} // namespace castnn::opencl

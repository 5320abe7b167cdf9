#include "targets/opencl/generate/KeyParts.h"

#include "compiler/select/AttentionSelection.h"

#include <cfloat>

using namespace mlir;

namespace castnn::opencl {

void PartialResults::store(const Index &slot, const Index &column, const Partial &partial,
                           Lanes lanes) const {
  (sums + (slot * width + column + lanes.index())).store(partial.sums, lanes);
  Builder &b = sums.builder();
  b.when(b.less(column, 1), [&] {
    (softmaxes + slot * 2).store(partial.softmax.largest);
    (softmaxes + (slot * 2 + 1)).store(partial.softmax.total);
  });
}

Partial PartialResults::join(Head head, const Index &first, const Index &count, const Index &column,
                             Lanes lanes) const {
  KernelBuilder &k = head.k;
  const LoopRange shares = {"share", 0, count};
  const Val zero = k.floating(0, k.f32());
  auto softmaxOf = [&](const Index &share) { return softmaxes + (first + share) * 2; };
  const Val largest =
      k.loop(shares, {zero.like(-FLT_MAX)}, [&](const Index &share, const Vals &best) {
        return Vals{greater(best[0], softmaxOf(share).load())};
      })[0];
  const Vals joined = k.loop(
      shares, {zero, broadcast(zero, lanes.width)}, [&](const Index &share, const Vals &sum) {
        const Val decay = exp(softmaxOf(share).load() - largest).named("decay");
        const Val own = (sums + ((first + share) * width + column + lanes.index())).load(lanes);
        return Vals{fma((softmaxOf(share) + 1).load(), decay, sum[0]),
                    fma(own, head.forAccumulators(decay), sum[1])};
      });
  return {{largest, joined[0]}, joined[1]};
}

static void finish(Head head, const Index &query, const Index &column, const Partial &whole,
                   Lanes lanes) {
  storeAccumulators(head.k, head.op, head.indices(query, column + lanes.index()),
                    whole.sums * head.scaleFor(whole.softmax.total), lanes);
}

KeyParts::KeyParts(PlanBuilder &plan, graph::AttentionOp op, int64_t partKeys, int64_t mostParts)
    : op(op), shape(attentionShapeOf(op)),
      parts(clamp(ceilDiv(graph::limitsOf(op).count(), partKeys), 1, mostParts)) {
  if (parts.max() == 1)
    return;
  const int64_t slots = shape.heads * shape.queries * parts.max();
  softmaxes = plan.opWorkspace().reserve("softmaxes", op.getComputedType(), slots * 2);
  sums = plan.opWorkspace().reserve("sums", op.getComputedType(), slots * shape.width);
}

KeyRange KeyParts::partOf(KernelBuilder &k, const KeyRange &all, const Index &part) const {
  if (parts.max() == 1)
    return all;
  const Index count = k.size(parts), length = k.max(all.end - all.first, 0);
  const Index span = k.divide(length + count - 1, count);
  const Index first = k.min(all.first + k.multiply(part, span), all.end);
  return {first, k.min(first + span, all.end)};
}

Index KeyParts::firstSlotOf(const Head &head, const Index &query) const {
  return (head.number * shape.queries + query) * parts.max();
}

void KeyParts::bindWorkspace(KernelBuilder &k) {
  if (parts.max() > 1)
    workspace = {k.opBuffer(softmaxes), k.opBuffer(sums), shape.width};
}

void KeyParts::write(const Head &head, const Index &query, const Index &part, const Index &column,
                     const Partial &partial, Lanes lanes) const {
  KernelBuilder &k = head.k;
  k.when(
      k.less(1, k.size(parts)),
      [&] { workspace.store(firstSlotOf(head, query) + part, column, partial, lanes); },
      [&] { finish(head, query, column, partial, lanes); });
}

void KeyParts::writeFour(const Head &head, const Index &query, const Index &part,
                         const Index &column, const Partial &partial) const {
  KernelBuilder &k = head.k;
  auto writeAt = [&](const Index &first, Val values, Lanes used) {
    k.when(k.less(query, k.size(graph::boxOf(op).size(-2))) & k.less(first, shape.width),
           [&] { write(head, query, part, first, {partial.softmax, values}, used); });
  };
  if (shape.width % vectorLanes == 0)
    return writeAt(column, partial.sums, wholeVector);
  for (int64_t lane = 0; lane < vectorLanes; ++lane)
    writeAt(column + lane, extractLane(partial.sums, lane), {});
}

void KeyParts::addKernels(PlanBuilder &plan, ArrayRef<Launcher> launchers) {
  const Box heads = graph::boxOf(op).dropBack(2);
  const Box queries = flattened(heads) + Box(shape.queries, graph::boxOf(op).size(-2));
  addChoice(plan, launchers.size() + 1, [&](size_t alternative) {
    KernelBuilder k(plan, op, "attention");
    bindWorkspace(k);
    if (alternative < launchers.size())
      return launchers[alternative](k);
    launchOver(k, queries + box(), [&](const Indices &at) {
      Head head{k, op, positionIn(k, heads, at[0])};
      attendAlone(head, at[1], partOf(k, head.keysOf(at[1]), at[2]),
                  [&](const Softmax &softmax, const Index &column, Val sum) {
                    write(head, at[1], at[2], column, {softmax, sum}, {});
                  });
    });
  });
  if (parts.max() == 1)
    return;

  // A run with one part has no work-items here, and so no launch.
  KernelBuilder k(plan, op, "join_parts");
  bindWorkspace(k);
  const Box results = queries + Box(shape.width);
  launchItems(k, countOf(results) * isLess(1, parts), [&](const Index &number) {
    const Indices at = coordinatesIn(k, results, number);
    const Head head{k, op, positionIn(k, heads, at[0])};
    finish(head, at[1], at[2],
           workspace.join(head, firstSlotOf(head, at[1]), k.size(parts), at[2], {}), {});
  });
}

} // namespace castnn::opencl

#include "targets/cpu/generate/Loops.h"

#include "compiler/emit/GraphBuilder.h"
#include "compiler/generate/BlockedSum.h"
#include "compiler/generate/Workload.h"
#include "targets/cpu/schedule/Tasks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;

namespace castnn::cpu {

/// An elementary function is one long chain of dependent steps; this many side by side keep a core
/// busy.
constexpr int64_t interleavedChains = 4;

Span shareOf(Builder &b, const Index &part, const Index &parts, const Index &total) {
  if (parts.asConstant() && total.asConstant())
    return shareOf(part, parts.constant(), total.constant());
  if (parts == 1)
    return {0, total};
  auto start = [&](const Index &number) {
    Index first =
        parts.max() * total.max() <= INT32_MAX
            ? b.divide(b.multiply(number, total), parts)
            : b.multiply(number, b.divide(total, parts)) + b.min(number, b.remainder(total, parts));
    return b.bind(b.value(first), 0, total.max());
  };
  return {start(part), start(part + 1)};
}

void forEachItem(KernelBuilder &k, StringRef name, const SizeExpr &count, double cyclesPerItem,
                 function_ref<void(const Index &)> body, const SizeExpr &itemSize) {
  double cycles = real(count.max()) * cyclesPerItem;
  int64_t most = std::max<int64_t>(taskCountFor(count.max(), cycles), 1);
  shareItems(k, name, count, liveTaskCount(most, count, count * itemSize, cycles), body);
}

void shareItems(KernelBuilder &k, StringRef name, const SizeExpr &count, const SizeExpr &tasks,
                function_ref<void(const Index &)> body) {
  Index task = k.task(tasks);
  Index parts = k.size(tasks);
  Span items = shareOf(k, task, parts, k.size(count));
  k.loop({name, items.begin, items.end}, body);
}

/// The stores after which `ops` read no memory.
static SmallVector<Operation *> finalStores(iterator_range<Block::iterator> ops) {
  SmallVector<Operation *> stores;
  for (Operation &op : ops) {
    if (mightHaveEffect<MemoryEffects::Read>(&op))
      stores.clear();
    else if (op.getNumResults() == 0)
      stores.push_back(&op);
  }
  return stores;
}

/// Builds `count` pieces of code, none of which reads what another writes. The stores that end each
/// go to the end of all, so that the arithmetic of the pieces can be interleaved.
static void emitTogether(KernelBuilder &k, int64_t count, function_ref<void(int64_t)> piece) {
  Block *block = k.ir().getInsertionBlock();
  SmallVector<Operation *> stores;
  bool isStraight = true;
  for (int64_t number = 0; number < count; ++number) {
    Operation *before = block->empty() ? nullptr : &block->back();
    piece(number);
    auto built =
        llvm::make_range(before ? std::next(before->getIterator()) : block->begin(), block->end());
    isStraight &= llvm::all_of(built, [](Operation &op) { return op.getNumRegions() == 0; });
    stores.append(finalStores(built));
  }
  if (isStraight)
    for (Operation *store : stores)
      store->moveBefore(block, block->end());
}

/// Takes `group` items at a time together. Each item has `pieces` independent pieces.
static void forEachInterleaved(KernelBuilder &k, const LoopRange &range, int64_t group,
                               int64_t pieces,
                               function_ref<void(const Index &item, int64_t piece)> body) {
  auto emitGroup = [&](const Index &first, int64_t count) {
    emitTogether(k, count * pieces,
                 [&](int64_t number) { body(first + number / pieces, number % pieces); });
  };
  Index groups = (range.end - range.begin) / group;
  k.loop({range.name, 0, groups},
         [&](const Index &number) { emitGroup(range.begin + number * group, group); });
  Index rest = range.begin + groups * group;
  if (std::optional<int64_t> count = (range.end - rest).asConstant())
    return emitGroup(rest, *count);
  k.loop({range.name, rest, range.end}, [&](const Index &item) {
    for (int64_t piece = 0; piece < pieces; ++piece)
      body(item, piece);
  });
}

/// The vectors that hold live indices and lie wholly within the room.
static Index wholeVectors(Builder &b, const Length &size, int64_t width) {
  if (size.live == size.room)
    return size.room / width;
  return b.min((size.live + (width - 1)) / width, size.room / width);
}

void forEachVector(KernelBuilder &k, StringRef name, const Length &size, int64_t width,
                   VectorBody body, const Index &part, int64_t parts, bool heavy) {
  Span vectors = shareOf(k, part, parts, wholeVectors(k, size, width));
  auto whole = [&](const Index &vector) { body(vector * width, Lanes::full(width)); };
  if (heavy)
    forEachInterleaved(k, {name, vectors.begin, vectors.end}, interleavedChains, /*pieces=*/1,
                       [&](const Index &vector, int64_t) { whole(vector); });
  else
    k.loop({name, vectors.begin, vectors.end}, whole);
  if (int64_t rest = (size.room % width).constant()) {
    Val isLastPart = k.less(parts - 2, part);
    k.when(size.isFixed() ? isLastPart : isLastPart & k.less(size.room - rest, size.live),
           [&] { body(size.room - rest, {width, rest}); });
  }
}

void forEachVectorExactly(KernelBuilder &k, StringRef name, const Box &box, int64_t width,
                          VectorBody body, const Index &part, int64_t parts, bool heavy) {
  SizeExpr size = box.reach();
  if (!size.varies())
    return forEachVector(k, name, size.max(), width, body, part, parts, heavy);
  Index whole = k.size(size / width) * width;
  forEachVector(k, name, {whole, whole}, width, body, part, parts, heavy);
  if ((size % width).max() > 0)
    k.when(k.less(parts - 2, part), [&] {
      k.loop({name, whole, k.size(size)}, [&](const Index &index) { body(index, {}); });
    });
}

void forEachVectorOf(KernelBuilder &k, const ChannelBlock &block, int64_t channels, int64_t width,
                     VectorBody body) {
  int64_t perBlock = block.width / width;
  Index wholeVectorsLeft = channels / width - block.number * perBlock;
  k.loop({"channel", 0, k.min(wholeVectorsLeft, perBlock)}, [&](const Index &vector) {
    body(block.number * block.width + vector * width, Lanes::full(width));
  });
  if (int64_t rest = channels % width)
    k.when(k.less(wholeVectorsLeft, perBlock), [&] { body(channels - rest, {width, rest}); });
}

Val addProduct(Val lhs, Val rhs, Val sum) {
  return sum.builder().create<vector::FMAOp>(lhs.get(), rhs.get(), sum.get());
}

/// 0, 1, 2 and so on, in a vector of floats with as many lanes as `model`.
static Val laneNumbers(Val model) {
  SmallVector<float> numbers(model.lanes());
  std::iota(numbers.begin(), numbers.end(), 0.0F);
  return model.builder().create<arith::ConstantOp>(DenseElementsAttr::get(
      VectorType::get(model.lanes(), model.builder().f32()), ArrayRef(numbers)));
}

Val fillUnused(Val values, Lanes lanes, Val filler) {
  return lanes.count == lanes.width ? values
                                    : select(laneNumbers(filler) < lanes.count, values, filler);
}

Val combineLanes(graph::Combiner combiner, Val vector) {
  if (combiner == graph::Combiner::Sum)
    return vector.builder().create<vector::ReductionOp>(vector::CombiningKind::ADD, vector.get());
  if (combiner == graph::Combiner::Max && vector.elementType().isF64()) {
    // Scalars would be compared by branches, which no predictor could follow.
    for (int64_t half = vector.lanes() / 2; half > 0; half /= 2) {
      SmallVector<Value> partners;
      for (int64_t lane = 0; lane < vector.lanes(); ++lane)
        partners.push_back(extractLane(vector, lane ^ half).get());
      vector =
          max(vector, vector.builder().create<vector::FromElementsOp>(vector.type(), partners));
    }
    return extractLane(vector, 0);
  }
  if (combiner == graph::Combiner::Max)
    return vector.builder().create<vector::ReductionOp>(
        vector.isFloat() ? vector::CombiningKind::MAXIMUMF : vector::CombiningKind::MAXSI,
        vector.get());
  if (combiner == graph::Combiner::Min) {
    auto reversed = [](Val x) { return x.isFloat() ? -x : ~x; };
    return reversed(combineLanes(graph::Combiner::Max, reversed(vector)));
  }
  Vals values;
  for (int64_t lane = 0; lane < vector.lanes(); ++lane)
    values.push_back(extractLane(vector, lane));
  for (size_t next = 0; next + 1 < values.size(); next += 2)
    values.push_back(combine(combiner, values[next], values[next + 1]));
  return values.back();
}

Val reduceVectors(KernelBuilder &k, graph::Combiner combiner, ArrayRef<Index> outerSizes,
                  const Length &size, int64_t width,
                  function_ref<Val(const Indices &, const Index &, Lanes)> element, Type type) {
  // Several partial results hide the latency of combining.
  int64_t most = size.live.max();
  int64_t chains = std::clamp<int64_t>(most / width, 1, 4);
  int64_t step = chains * width;
  Val identity = identityOf(k, combiner, VectorType::get(width, type ? type : k.f32()));
  BlockedSum sum = BlockedSum::ofReduction(combiner, identity.type());
  int64_t termsPerRow = sum.termsOf(most / step, 1) + (!size.isFixed() ? chains
                                                       : most % step   ? 1
                                                                       : 0);

  auto combineRow = [&](const Indices &outer, const Vals &start) {
    auto combineRun = [&](const Index &first, int64_t count, Vals partial) {
      emitTogether(k, ceilDiv(count, width), [&](int64_t chain) {
        Lanes lanes = Lanes::upTo(width, count - chain * width);
        Val values = element(outer, first + chain * width, lanes);
        partial[chain] = combine(combiner, partial[chain], fillUnused(values, lanes, identity));
      });
      return partial;
    };
    Index runs = size.live / step;
    Vals totals = sum.loop(k, {"r", 0, runs}, 1, start, [&](const Index &run, const Vals &partial) {
      return combineRun(run * step, step, partial);
    });
    if (size.isFixed())
      return combineRun(most - most % step, most % step, totals);

    auto combineLive = [&](const Index &first, Lanes lanes, const Vals &partial) {
      Val values = element(outer, first, lanes);
      Val isLive = laneNumbers(identity) < convert(k.value(size.live - first), k.f32());
      return Vals{combine(combiner, partial[0], select(isLive, values, identity))};
    };
    Vals last = k.loop({"r", runs * chains, wholeVectors(k, size, width)}, {totals.back()},
                       [&](const Index &vector, const Vals &partial) {
                         return combineLive(vector * width, Lanes::full(width), partial);
                       });
    if (int64_t rest = (size.room % width).constant())
      last = k.branch(
          k.less(size.room - rest, size.live),
          [&] { return combineLive(size.room - rest, {width, rest}, last); }, [&] { return last; });
    totals.back() = last[0];
    return totals;
  };
  Vals totals = sum.loopNest(k, "r", outerSizes, termsPerRow, Vals(chains, identity), combineRow);
  Val total = totals.front();
  for (Val partial : llvm::drop_begin(totals))
    total = combine(combiner, total, partial);
  return combineLanes(combiner, total);
}

bool isHeavy(Region &epilogue) {
  constexpr int64_t mostUnrolledInstructions = 12;
  return instructionsIn(epilogue) > mostUnrolledInstructions;
}

void finishRows(KernelBuilder &k, const Vals &values, int64_t perRow, bool heavy,
                function_ref<void(const Index &, int64_t, Val)> finish,
                const std::optional<Index> &liveRows) {
  auto count = static_cast<int64_t>(values.size());
  auto finishOne = [&](int64_t number) {
    finish(number / perRow, number % perRow, values[number]);
  };
  if (!heavy && liveRows) {
    for (int64_t first = 0; first < count; first += perRow)
      k.when(k.less(first / perRow, *liveRows),
             [&] { llvm::for_each(llvm::seq(first, first + perRow), finishOne); });
    return;
  }
  if (!heavy) {
    llvm::for_each(llvm::seq(count), finishOne);
    return;
  }
  if (!liveRows && count <= std::max(perRow, interleavedChains))
    return emitTogether(k, count, finishOne);
  Lanes lanes = Lanes::full(values.front().lanes());
  Pointer waiting = k.scratch("finished", values.front().elementType(), count * lanes.width);
  for (int64_t number = 0; number < count; ++number)
    (waiting + number * lanes.width).storeVector(values[number], lanes);
  forEachInterleaved(k, {"item", 0, liveRows.value_or(count / perRow)},
                     liveRows ? 1 : ceilDiv(interleavedChains, perRow), perRow,
                     [&](const Index &row, int64_t column) {
                       finish(row, column,
                              (waiting + (row * perRow + column) * lanes.width).loadVector(lanes));
                     });
}

} // namespace castnn::cpu

// The kernel in which each work-group computes one tile of a GEMM, with its operands in local
// memory (single or double buffering) or loaded directly; see `Tile`.
#include "compiler/generate/BlockedSum.h"
#include "targets/opencl/generate/GemmOperands.h"
#include "targets/opencl/generate/PackedInt8.h"
#include "targets/opencl/generate/Packs.h"
#include "targets/opencl/generate/TileGroup.h"

using namespace mlir;

namespace castnn::opencl {
namespace {

constexpr int64_t lanes = vectorLanes;

class TileKernel {
public:
  TileKernel(KernelBuilder &k, const Gemm &gemm, const GemmSchedule &schedule, bool inFp16)
      : k(k), tile(schedule.tile), accumulatorType(gemm.accumulatorType), packsInt8(gemm.packsInt8),
        inFp16(inFp16), operands(k, gemm, inFp16 ? std::optional(MmaInput::F16) : std::nullopt),
        addRun(gemm.runs ? gemm.runs(k) : nullptr), write(gemm.result(k)),
        group(k, gemm,
              {tile.rows, tile.columns, tile.depth, tile.slices, tile.groupSize(), schedule.splits},
              operands.liveDepth()),
        steps(group.steps), vectorsAcross(tile.itemColumns / lanes),
        leftWidth(operands.leftLanes().count) {}

  void launch() {
    const int64_t size = tile.groupSize();
    if (tile.cooperates())
      launchGroups(k, group.count(), size,
                   [&](const Index &number, const Index &local) { build(number, local); });
    else
      launchItems(k, group.count() * size, [&](const Index &id) { build(id / size, id % size); });
  }

private:
  using Copy = TileGroup::Copy;

  void build(const Index &number, const Index &local) {
    group.locate(number, local);
    locate(local);
    if (tile.cooperates())
      shared = k.array("shared", inFp16 ? k.ir().getI32Type() : accumulatorType,
                       tile.localElements(), localSpace);
    Vals accumulators;
    for (int64_t i = 0; i < tile.itemRows * vectorsAcross; ++i)
      accumulators.push_back(k.integer(0, VectorType::get(lanes, accumulatorType)).named("acc"));
    switch (tile.staging) {
    case Staging::None: accumulators = accumulateFromGlobal(accumulators); break;
    case Staging::Single: accumulators = accumulateSingleBuffered(accumulators); break;
    case Staging::Double: accumulators = accumulateDoubleBuffered(accumulators); break;
    }
    if (tile.slices > 1 && tile.staging == Staging::Double)
      barrier(k);
    SmallVector<Accumulators> all;
    for (int64_t i = 0; i < tile.itemRows; ++i)
      for (int64_t j = 0; j < vectorsAcross; ++j)
        all.push_back({0, rowOf(i), columnOf(j), accumulators[i * vectorsAcross + j]});
    group.write(all, shared, slice, write);
  }

  void locate(const Index &item) {
    // Neighbouring work-items form 2 x 2 blocks, each pair of which reads the same local memory:
    // that halves the cycles of a vector load on NVIDIA's GPUs.
    const int64_t pair = tile.itemsDown() % 2 == 0 ? 2 : 1;
    const Indices within =
        delinearize(item, {tile.slices, tile.itemsDown() / pair, tile.itemsAcross(), pair});
    slice = named(k, within[0], "slice");
    down = named(k, within[1] * pair + within[3], "down");
    across = named(k, within[2], "across");
  }

  /// A work-item's rows and columns interleave with the others', so that accesses coalesce.
  Index rowOf(int64_t i) const {
    const int64_t run = tile.transposes ? lanes : 1;
    return (down + i / run * tile.itemsDown()) * run + i % run;
  }
  Index columnOf(int64_t j) const { return (across + j * tile.itemsAcross()) * lanes; }
  int64_t termsPerSlice() const { return tile.depth / tile.slices; }

  Val leftAt(const Index &row, const Index &term) {
    return operands.left(group.batchPosition, row, term);
  }
  Val rightAt(const Index &term, const Index &column) {
    return operands.right(group.batchPosition, term, column);
  }

  /// What `accumulate` adds a step's products to, and the accumulators afterwards.
  Vals startStep(const Vals &accumulators) {
    return inFp16 ? Vals(accumulators.size(), zeroPacks(k)) : accumulators;
  }
  Vals endStep(const Vals &accumulators, Vals sums) const {
    for (auto [sum, earlier] : llvm::zip_equal(sums, accumulators))
      sum = inFp16 ? earlier + halfSum(sum) : sum;
    return sums;
  }

  /// Adds the products of one term.
  void accumulate(Vals &accumulators, function_ref<Val(int64_t)> leftOfRow,
                  ArrayRef<Val> right) const {
    for (int64_t i = 0; i < tile.itemRows; ++i) {
      const Val left = leftOfRow(i);
      for (int64_t j = 0; j < vectorsAcross; ++j) {
        Val &accumulator = accumulators[i * vectorsAcross + j];
        accumulator = packsInt8 ? addPackDotProducts(left, right[j], accumulator)
                      : inFp16  ? halfFma(left, right[j], accumulator)
                                : fma(left, right[j], accumulator);
      }
    }
  }

  BlockedSum blocks() const { return BlockedSum::ofProducts(accumulatorType); }

  Vals accumulateSteps(const Index &count, const Vals &accumulators, Builder::CarryingBody body) {
    return blocks().loop(k, {"k", 0, count}, termsPerSlice(), accumulators, body);
  }

  Vals accumulateFromGlobal(const Vals &initial) {
    Indices rows, columns;
    for (int64_t i = 0; i < tile.itemRows; ++i)
      rows.push_back(group.clampRow(rowOf(i)));
    for (int64_t j = 0; j < vectorsAcross; ++j)
      columns.push_back(group.clampColumn(columnOf(j)));
    return accumulateSteps(steps, initial, [&](const Index &step, const Vals &carried) {
      const Index first = group.firstTerm(step) + slice * termsPerSlice();
      if (addRun)
        return k.branch(
            k.less(first, k.size(operands.liveDepth())),
            [&] { return addRun({group.batchPosition, rows, first, columns[0]}, carried); },
            [&] { return carried; });
      Vals accumulators = startStep(carried), left;
      for (int64_t t = 0; t < termsPerSlice(); ++t) {
        const Index term = first + t;
        if (t % leftWidth == 0)
          left = llvm::map_to_vector<4>(rows, [&](const Index &row) { return leftAt(row, term); });
        const Vals right =
            llvm::map_to_vector<4>(columns, [&](const Index &at) { return rightAt(term, at); });
        accumulate(
            accumulators, [&](int64_t i) { return extractLane(left[i], t % leftWidth); }, right);
      }
      return endStep(carried, accumulators);
    });
  }

  void planCopies() {
    leftCopies = group.copiesOf(tile.rows, tile.depth / leftWidth);
    rightCopies = group.copiesOf(tile.depth, tile.columns / lanes);
    for (const Copy &copy : leftCopies)
      copiedRows.push_back(group.clampRow(copy.row));
    for (const Copy &copy : rightCopies)
      copiedColumns.push_back(group.clampColumn(copy.column * lanes));
  }

  Vals fetch(const Index &step) {
    Vals values;
    for (const auto &[copy, row] : llvm::zip_equal(leftCopies, copiedRows))
      values.push_back(
          leftAt(row, group.firstTerm(step) + copy.column * leftWidth).named("next_left"));
    for (const auto &[copy, column] : llvm::zip_equal(rightCopies, copiedColumns))
      values.push_back(rightAt(group.firstTerm(step) + copy.row, column).named("next_right"));
    return values;
  }

  Index stagedLeftAt(const Index &row, const Index &term) const {
    return tile.transposes ? term * (tile.rows + Tile::rowPadding) + row
                           : row * (tile.depth + Tile::rowPadding) + term;
  }
  Index stagedRightAt(const Index &term, const Index &column) const {
    return term * tile.columns + column + tile.stagedLeft();
  }

  void stage(const Pointer &buffer, ArrayRef<Val> values) {
    const Lanes left = operands.leftLanes();
    for (const Copy &copy : leftCopies) {
      const Pointer to = buffer + stagedLeftAt(copy.row, copy.column * leftWidth + left.index());
      k.when(copy.isNeeded, [&, value = values.consume_front()] { to.store(value, left); });
    }
    for (const Copy &copy : rightCopies) {
      const Pointer to = buffer + stagedRightAt(copy.row, copy.column * lanes);
      k.when(copy.isNeeded,
             [&, value = values.consume_front()] { to.storeVector(value, wholeVector); });
    }
  }

  Vals accumulateFromLocal(const Pointer &buffer, const Vals &earlier) {
    Vals accumulators = startStep(earlier);
    const Index term = slice * termsPerSlice();
    const Pointer lefts = (buffer + stagedLeftAt(rowOf(0), term)).pinned("lefts");
    const Pointer rights = (buffer + stagedRightAt(term, columnOf(0))).pinned("rights");
    auto loadLefts = [&](int64_t i, int64_t t) {
      return (lefts + stagedLeftAt(rowOf(i) - rowOf(0), t)).loadVector(wholeVector);
    };
    // A vector of `left` holds four rows if the tile transposes, and else four terms.
    Vals left;
    for (int64_t t = 0; t < termsPerSlice(); ++t) {
      if (tile.transposes || t % lanes == 0) {
        left.clear();
        for (int64_t i = 0; i < tile.itemRows; i += tile.transposes ? lanes : 1)
          left.push_back(loadLefts(i, t).named("left"));
      }
      Vals right;
      for (int64_t j = 0; j < vectorsAcross; ++j)
        right.push_back((rights + t * tile.columns + (columnOf(j) - columnOf(0)))
                            .loadVector(wholeVector)
                            .named("right"));
      auto leftOfRow = [&](int64_t i) {
        return tile.transposes ? extractLane(left[i / lanes], i % lanes)
                               : extractLane(left[i], t % lanes);
      };
      accumulate(accumulators, leftOfRow, right);
    }
    return endStep(earlier, accumulators);
  }

  Vals accumulateSingleBuffered(Vals state) {
    planCopies();
    // A blocked sum carries only accumulators, so each step then fetches its own operands.
    if (!blocks().fitsOneBlock(steps.max() * termsPerSlice()))
      return accumulateSteps(steps, state, [&](const Index &step, const Vals &accumulators) {
        stage(shared, fetch(step));
        barrier(k);
        Vals results = accumulateFromLocal(shared, accumulators);
        barrier(k);
        return results;
      });
    const size_t accumulatorCount = state.size();
    state.append(fetch(0));
    state = k.loop({"k", 0, steps}, state, [&](const Index &step, const Vals &carried) {
      stage(shared, ArrayRef(carried).drop_front(accumulatorCount));
      barrier(k);
      const Vals next = fetch(k.min(step + 1, steps - 1));
      Vals results =
          accumulateFromLocal(shared, Vals(ArrayRef(carried).take_front(accumulatorCount)));
      barrier(k);
      results.append(next);
      return results;
    });
    state.resize(accumulatorCount);
    return state;
  }

  Vals accumulateDoubleBuffered(Vals accumulators) {
    planCopies();
    auto bufferOf = [&](const Index &step) { return shared + step % 2 * tile.stage(); };
    stage(shared, fetch(0));
    barrier(k);
    accumulators =
        accumulateSteps(steps - 1, accumulators, [&](const Index &step, const Vals &carried) {
          const Vals next = fetch(step + 1);
          Vals results = accumulateFromLocal(bufferOf(step), carried);
          stage(bufferOf(step + 1), next);
          barrier(k);
          return results;
        });
    return accumulateFromLocal(bufferOf(steps - 1), accumulators);
  }

  KernelBuilder &k;
  const Tile tile;
  const Type accumulatorType;
  /// With either, each term is a pack.
  const bool packsInt8, inFp16;
  GemmOperands operands;
  const RunAccumulator addRun;
  const AccumulatorWriter write;
  TileGroup group;
  const Index steps;
  const int64_t vectorsAcross, leftWidth;

  Index slice, down, across;
  Pointer shared;
  SmallVector<Copy> leftCopies, rightCopies;
  Indices copiedRows, copiedColumns;
};

} // namespace

void addTileKernel(PlanBuilder &plan, Operation *op, const Gemm &gemm, const GemmSchedule &schedule,
                   bool inFp16) {
  KernelBuilder k(plan, op, (gemm.kind + (inFp16 ? "_fp16" : "")).str());
  TileKernel(k, gemm, schedule, inFp16).launch();
}

} // namespace castnn::opencl

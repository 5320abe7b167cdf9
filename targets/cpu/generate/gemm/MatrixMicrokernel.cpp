#include "targets/cpu/generate/gemm/MatrixMicrokernel.h"

#include "compiler/generate/BlockedSum.h"
#include "targets/cpu/generate/gemm/Extensions.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace castnn::cpu {
namespace {

/// Half number `half` of `first`, and then that of `second`.
Val joinHalves(Val first, Val second, int64_t half) {
  Builder &b = first.builder();
  if (cast<VectorType>(first.type()).getRank() == 1 && !first.isFloat())
    return bitcast(joinHalves(bitcast(first, b.f32()), bitcast(second, b.f32()), half),
                   first.elementType());
  return b.create<vector::ShuffleOp>(
      first.get(), second.get(),
      ArrayRef<int64_t>{2 * half, 2 * half + 1, 2 * half + 4, 2 * half + 5});
}

/// The lanes of that half of each, in turns.
Val interleave(Val first, Val second, int64_t half) {
  return first.builder().create<vector::ShuffleOp>(
      first.get(), second.get(),
      ArrayRef<int64_t>{2 * half, 2 * half + 4, 2 * half + 1, 2 * half + 5});
}

class MatrixMicrokernel : public Microkernel {
public:
  MatrixMicrokernel(const GemmInstruction &instruction, int64_t lanes, Pointer interleaved)
      : Microkernel(instruction, lanes), interleaved(std::move(interleaved)) {}

  int64_t packedGroup() const override {
    constexpr int64_t bytesPerColumn = 8;
    return bytesPerColumn / graph::elementBytes(interleaved.elementType());
  }

  /// Tiles may then take the `count` panels from `first` on.
  void interleavePanels(KernelBuilder &k, const Pointer &first, const Index &count,
                        const GemmSchedule &schedule) {
    start = first.displacement();
    int64_t width = schedule.panelWidth;
    int64_t halfGroup = packedGroup() / 2;
    k.loop({"k", 0, count * schedule.shape.depth}, [&](const Index &step) {
      Pointer from = advanced(first, step * width);
      Vals vectors;
      for (int64_t column = 0; column < width; column += lanes) {
        Val early = loadGroups(from + column * halfGroup);
        Val late = loadGroups(from + (width + column) * halfGroup);
        vectors.append({interleave(early, late, 0), interleave(early, late, 1)});
      }
      Pointer to = advanced(interleaved, step * width);
      for (Val vector : vectors) {
        to.storeGroups(vector);
        to = to + lanes * halfGroup;
      }
    });
  }

  Vals accumulate(KernelBuilder &k, const InstructionSet &, const MicroTile &tile,
                  const Vals &accumulators) const override {
    auto rows = std::ssize(tile.rows);
    // A last row without a partner is paired with itself.
    Vals squares;
    for (int64_t row = 0; row < rows; row += 2)
      for (int64_t vector = 0; vector < tile.vectors; ++vector)
        for (int64_t half : {0, 1})
          squares.push_back(
              joinHalves(accumulators[row * tile.vectors + vector],
                         accumulators[std::min(row + 1, rows - 1) * tile.vectors + vector], half));
    squares = emitLoops(k, tile, squares);
    Vals result;
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t vector = 0; vector < tile.vectors; ++vector) {
        int64_t left = (row / 2 * tile.vectors + vector) * 2;
        result.push_back(joinHalves(squares[left], squares[left + 1], row % 2));
      }
    return result;
  }

private:
  Val loadGroups(const Pointer &from, bool splat = false) const {
    OpBuilder &ir = from.builder().ir();
    Type element = instruction.takesIntegers() ? ir.getI8Type() : Type(ir.getBF16Type());
    return from.loadGroups(VectorType::get({lanes, group() / 2}, element), splat);
  }

  Vals emitLoops(KernelBuilder &k, const MicroTile &tile, const Vals &squares) const {
    constexpr int64_t unroll = 4;
    ArrayRef<DepthLoop> outer = tile.depth;
    int64_t run = 1;
    if (!outer.empty() && outer.back().stride == group())
      run = outer.consume_back().extent;
    Shape extents(llvm::map_range(outer, [](DepthLoop loop) { return loop.extent; }));
    Shape strides(llvm::map_range(outer, [](DepthLoop loop) { return loop.stride; }));
    BlockedSum blocks = BlockedSum::ofProducts(accumulatorType(k));
    auto emitRun = [&](const Indices &tap, const Vals &before) {
      auto emitFrom = [&](const Index &first, int64_t count, const Vals &partial) {
        return emitSteps(tile, dot(tap, strides) + first * group(),
                         linearize(tap, extents) * run + first, count, partial);
      };
      Vals looped = blocks.loop(k, {"k", 0, run / unroll}, unroll, before,
                                [&](const Index &number, const Vals &partial) {
                                  return emitFrom(number * unroll, unroll, partial);
                                });
      return emitFrom(run - run % unroll, run % unroll, looped);
    };
    return blocks.loopNest(k, "tap", Indices(extents.begin(), extents.end()),
                           blocks.termsOf(run / unroll, unroll) + run % unroll, squares, emitRun);
  }

  /// The left operands of two rows, for one step or two.
  Vals loadFactors(const Pointer &upper, const Pointer &lower, int64_t stepsLeft) const {
    if (!instruction.takesIntegers()) {
      Lanes whole = Lanes::full(lanes);
      Type type = VectorType::get({lanes, 2}, upper.builder().ir().getBF16Type());
      return {callIntrinsic("bfcvtn", type, {upper.loadVector(whole), lower.loadVector(whole)})};
    }
    if (stepsLeft > 1) {
      Val first = loadGroups(upper);
      Val second = loadGroups(lower);
      return {joinHalves(first, second, 0).named("a"), joinHalves(first, second, 1).named("a")};
    }
    // A whole vector could reach beyond the input.
    auto loadStep = [&](const Pointer &row) {
      return interleave(loadGroups(row, /*splat=*/true),
                        loadGroups(row + group() / 2, /*splat=*/true), 0);
    };
    return {joinHalves(loadStep(upper), loadStep(lower), 0)};
  }

  /// `count` steps, from element `offset` of each row and from step `step` of the panel.
  Vals emitSteps(const MicroTile &tile, const Index &offset, const Index &step, int64_t count,
                 Vals squares) const {
    if (count == 0)
      return squares;
    SmallVector<Pointer> rows = {(tile.rows.front() + offset).pinned("row")};
    for (const Pointer &row : llvm::drop_begin(tile.rows)) {
      Index distance = row.displacement() - tile.rows.front().displacement();
      rows.push_back(distance.asConstant() ? rows.front() + distance
                                           : (row + offset).pinned("row"));
    }
    Pointer panel =
        advanced(interleaved + (tile.panel.displacement() - start), step * tile.panelWidth)
            .pinned("panel");
    int64_t cacheLine = elementsPerCacheLine(panel.elementType()) / packedGroup();
    for (int64_t ahead = 0; tile.prefetch && ahead < count * tile.prefetchStep; ahead += cacheLine)
      advanced(tile.prefetch, step * tile.prefetchStep + ahead).prefetch();

    for (int64_t done = 0; done < count;) {
      SmallVector<Vals> factors;
      for (size_t row = 0; row < rows.size(); row += 2)
        factors.push_back(loadFactors(rows[row] + done * group(),
                                      rows[std::min(row + 1, rows.size() - 1)] + done * group(),
                                      count - done));
      for (size_t loaded = 0; loaded < factors.front().size(); ++loaded, ++done)
        for (int64_t column = 0; column < tile.vectors * lanes; column += 2) {
          int64_t distance = column / tile.panelWidth * tile.panelDistance +
                             done * tile.panelWidth + column % tile.panelWidth;
          Val weights = loadGroups(advanced(panel, distance)).named("b");
          for (auto [pair, factor] : llvm::enumerate(factors)) {
            Val &square = squares[pair * tile.vectors * 2 + column / 2];
            square =
                callIntrinsic(instruction.name, square.type(), {factor[loaded], weights, square});
          }
        }
    }
    return squares;
  }

  Pointer interleaved;
  /// Where its first element lies among the panels.
  Index start;
};

} // namespace

void multiplyBlocksOfMatrices(KernelBuilder &k, const InstructionSet &isa, GemmSchedule schedule,
                              const GemmTask &task, GemmOperands operands) {
  int64_t steps = schedule.extension->depth / schedule.instruction.depth;
  schedule.instruction = *std::exchange(schedule.extension, std::nullopt);
  schedule.shape.groupDepth(steps);
  schedule.shape.weightBytes = 2 * floatBytes;
  schedule.maxBlockDepth = ceilDiv(schedule.maxBlockDepth, steps);
  DepthLoop &run = operands.depth.back();
  run = {run.extent / steps, run.stride * steps};

  // Few weights that every task uses are interleaved once for each thread.
  bool allAtOnce = schedule.packedBytes() <= isa.privateCacheBytes / 2 &&
                   schedule.columnTasks == 1 && operands.panels.displacement().asConstant();
  int64_t panels = ceilDiv(schedule.shape.columns, schedule.panelWidth);
  int64_t held = allAtOnce ? panels : schedule.blockWidth() / schedule.panelWidth;
  int64_t panelSize = schedule.panelWidth * schedule.shape.depth;
  Type element = operands.panels.elementType();
  Pointer interleaved =
      k.scratch("interleaved", element,
                held * panelSize * schedule.shape.weightBytes / graph::elementBytes(element));
  MatrixMicrokernel microkernel(schedule.instruction, isa.lanes, interleaved);
  operands.microkernel = &microkernel;
  auto interleaveBlock = [&](const Index &block) {
    microkernel.interleavePanels(k,
                                 microkernel.advanced(operands.panels, block * (held * panelSize)),
                                 k.min(panels - block * held, held), schedule);
  };
  if (allAtOnce) {
    OpBuilder::InsertionGuard guard(k.ir());
    k.ir().setInsertionPointAfterValue(interleaved.origin().get());
    k.when(~k.follows() & cpuHas(k, schedule.instruction), [&] { interleaveBlock(0); });
  } else {
    operands.beforeBlock = interleaveBlock;
  }
  multiplyBlocks(k, isa, schedule, task, operands);
}

} // namespace castnn::cpu

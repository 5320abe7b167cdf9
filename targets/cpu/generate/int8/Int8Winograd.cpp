// Lavin and Gray's Winograd F(4x4, 3x3) on int8, exactly. With the fractions taken out of its
// matrices, the transformed input and filter fit int16, and the accumulators, which may wrap
// around, give 576 times the result. The filter is transformed by each run, so that the bundle
// keeps it as int8.
#include "compiler/generate/ScalarRegion.h"
#include "compiler/select/Shapes.h"
#include "targets/cpu/generate/gemm/Extensions.h"
#include "targets/cpu/generate/int8/Int8Kernels.h"
#include "targets/cpu/generate/int8/PackedInt8.h"
#include "targets/cpu/schedule/Int8Schedule.h"

using namespace mlir;

namespace castnn::cpu {
namespace {

constexpr int64_t tile = Int8WinogradSchedule::tile;
constexpr int64_t taps = Int8WinogradSchedule::taps;
constexpr int64_t patch = Int8WinogradSchedule::patch;
/// 576 is 9 * 64. Nine has an inverse modulo 2^32, but the 64 costs six bits.
constexpr int64_t inverseOfNine = 0x38e38e39;
constexpr int64_t lostBits = 6;
constexpr int64_t int16PerCacheLine = cacheLineBytes / 2;

// Each transform works along one dimension.

/// Grows its values tenfold at most. Adding c to all of `d` only adds -6c to element 1.
Vals transformInput(const Vals &d) {
  Val even = d[4] - d[2] * 4;
  Val odd = d[3] - d[1] * 4;
  Val evenStep = d[4] - d[2];
  Val oddStep = (d[3] - d[1]) * 2;
  return {(d[0] - d[2]) * 4 + evenStep, even + odd,         even - odd,
          evenStep + oddStep,           evenStep - oddStep, d[5] - d[3] - oddStep * 2};
}

/// Grows its values sevenfold at most.
Vals transformFilter(const Vals &g) {
  Val ends = g[0] + g[2];
  Val weighted = g[0] + g[2] * 4;
  Val twice = g[1] + g[1];
  return {g[0] * 6, ends + g[1], ends - g[1], weighted + twice, weighted - twice, g[2] * 6};
}

/// Gives 24 times the outputs.
Vals transformOutput(const Vals &m) {
  Val nearSum = (m[1] + m[2]) << 2;
  Val nearStep = (m[1] - m[2]) << 2;
  Val farSum = m[3] + m[4];
  Val farStep = m[3] - m[4];
  return {m[0] + farSum - nearSum, farStep + farStep - nearStep, (farSum << 2) - nearSum,
          (farStep << 3) + (m[5] << 2) - nearStep};
}

Vals collect(int64_t count, function_ref<Val(int64_t)> value) {
  return llvm::map_to_vector<4>(llvm::seq(count), value);
}

class WinogradEmitter {
public:
  WinogradEmitter(KernelBuilder &k, graph::ConvOp op, const InstructionSet &isa,
                  const Int8WinogradSchedule &schedule, const Int8Microkernel &microkernel)
      : k(k), op(op), isa(isa), schedule(schedule), microkernel(microkernel),
        shape(convShapeOf(op)), tileColumns(ceilDiv(shape.dims[1].outputSize(), tile)),
        whole(Lanes::full(isa.lanes)), elementsPerVector(isa.lanes * microkernel.group()),
        steps(ceilDiv(shape.inputChannels, microkernel.group())),
        stepElements(schedule.panelWidth * microkernel.group()),
        rowElements(roundUp(shape.inputChannels, elementsPerVector)),
        // A line of padding keeps the positions of a patch out of one set of the cache.
        inputsPitch(schedule.tilesPerTask() * rowElements + int16PerCacheLine),
        filtersPitch(steps * stepElements + int16PerCacheLine),
        accumulatorsPitch(schedule.tilesPerTask() * schedule.panelWidth + cacheLineFloats),
        inputs(k.scratch("inputs", k.ir().getI16Type(), patch * patch * inputsPitch)),
        filters(k.scratch("filters", k.ir().getI16Type(), patch * filtersPitch)),
        accumulators(
            k.scratch("accumulators", k.ir().getI32Type(), patch * patch * accumulatorsPitch)) {}

  void emit(const Pointer &panels) {
    Box counts({shape.batch, schedule.rowTasks, schedule.columnTasks},
               {max(shape.positions().size(0), 1),
                max(ceilDiv(shape.dims[0].outputSize(), schedule.tileRows * tile), 1),
                schedule.columnTasks});
    Indices task = k.delinearize(k.task(counts.count()), counts);
    image = task[0];
    top = task[1] * (schedule.tileRows * tile);
    Val follows = k.follows();
    k.when(~(follows & k.less(0, task[2])), [&] { transformPatches(); });

    int64_t width = schedule.panelWidth;
    Span mine = shareOf(task[2], schedule.columnTasks, ceilDiv(shape.outputChannels, width));
    k.loop({"panel", mine.begin, mine.end}, [&](const Index &panel) {
      Pointer int8Weights = panels + panel * panelBytes();
      k.loop({"down", 0, patch}, [&](const Index &down) {
        for (int64_t row = 0; row < patch; ++row)
          k.when(k.value(down) == row, [&] { transformFilterRow(int8Weights, row); });
        k.loop({"across", 0, patch}, [&](const Index &across) {
          prefetchShare(int8Weights + panelBytes(), down * patch + across);
          multiply(down * patch + across, filters + across * filtersPitch);
        });
      });
      k.loop({"tile", 0, k.size(tileColumns * schedule.tileRows)}, [&](const Index &number) {
        forEachVectorOf(k, {panel, width}, shape.outputChannels, isa.lanes,
                        [&](const Index &channel, Lanes lanes) {
                          finishTile(number, channel - panel * width, channel, lanes);
                        });
      });
    });
  }

private:
  int64_t panelBytes() const { return taps * taps * steps * stepElements; }

  void transformPatches() {
    int64_t channels = shape.inputChannels;
    Shape sizes = {schedule.tileRows * tile + taps - 1, schedule.tileColumns * tile + taps - 1};
    Pointer slab = microkernel.stagingArea(k, product(sizes) * channels);
    microkernel.stageSlab(k, slab, op.getInput(), sizes, channels,
                          {{image, top - shape.dims[0].pad, -shape.dims[1].pad, 0},
                           {sizes[0], k.size(tileColumns) * tile + (taps - 1)},
                           {k.size(shape.dims[0].inputSize()), k.size(shape.dims[1].inputSize())}});
    Pointer halfway = k.scratch("halfway", slab.elementType(), patch * patch * elementsPerVector);
    auto transformPatch = [&](const Pointer &corner, const Pointer &to) {
      k.loop({"x", 0, patch}, [&](const Index &x) {
        Vals column = transformInput(collect(patch, [&](int64_t y) {
          return microkernel.loadGroups(corner + (x + y * sizes[1]) * channels);
        }));
        // This takes the zero point out of every element.
        column[1] = column[1] + 6 * microkernel.stagedZero();
        for (int64_t y = 0; y < patch; ++y)
          (halfway + (x + y * patch) * elementsPerVector).storeGroups(column[y]);
      });
      k.loop({"y", 0, patch}, [&](const Index &y) {
        Vals row = transformInput(collect(patch, [&](int64_t x) {
          return microkernel.loadGroups(halfway + (y * patch + x) * elementsPerVector);
        }));
        for (int64_t x = 0; x < patch; ++x)
          (to + (y * patch + x) * inputsPitch).storeGroups(row[x]);
      });
    };
    k.loop({"tile", 0, k.size(tileColumns * schedule.tileRows)}, [&](const Index &number) {
      auto [row, column] = k.split(number, tileColumns);
      Index corner = row * sizes[1] + column;
      k.loop({"channel", 0, channels, elementsPerVector}, [&](const Index &channel) {
        transformPatch(slab + (corner * (tile * channels) + channel),
                       inputs + (number * rowElements + channel));
      });
    });
  }

  /// One row of positions at a time stays near the core until it is used.
  void transformFilterRow(const Pointer &int8Weights, int64_t row) {
    k.loop({"k", 0, steps}, [&](const Index &number) {
      for (int64_t column = 0; column < stepElements; column += elementsPerVector) {
        Pointer window = int8Weights + (number * (taps * taps * stepElements) + column);
        Vals transformed = transformFilter(collect(taps, [&](int64_t x) {
          return transformFilter(collect(taps, [&](int64_t y) {
            return microkernel.loadGroups(window + (y * taps + x) * stepElements);
          }))[row];
        }));
        for (int64_t x = 0; x < patch; ++x)
          (filters + (number * stepElements + column + x * filtersPitch))
              .storeGroups(transformed[x]);
      }
    });
  }

  void prefetchShare(const Pointer &nextPanel, const Index &position) {
    int64_t share = roundUp(ceilDiv(panelBytes(), patch * patch), cacheLineBytes);
    k.loop({"ahead", 0, share, cacheLineBytes},
           [&](const Index &at) { (nextPanel + (position * share + at)).prefetch(); });
  }

  void multiply(const Index &position, const Pointer &panel) {
    DepthLoop depth{steps, microkernel.group()};
    int64_t vectors = schedule.panelWidth / isa.lanes;
    const GemmInstruction *extension = isa.extensionOf(microkernel.instruction, Element::I16);
    std::unique_ptr<Microkernel> either =
        extension ? withExtension(microkernel, *extension) : nullptr;
    const Microkernel &best = either ? *either : static_cast<const Microkernel &>(microkernel);
    auto multiplyRows = [&](const Index &, const Index &first, int64_t count) {
      MicroTile rows{
          .depth = depth, .panel = panel, .vectors = vectors, .panelWidth = schedule.panelWidth};
      for (int64_t row = 0; row < count; ++row)
        rows.rows.push_back(inputs + (position * inputsPitch + (first + row) * rowElements));
      Val zero = k.integer(0, VectorType::get(isa.lanes, microkernel.accumulatorType(k)));
      Pointer to = accumulators + (position * accumulatorsPitch + first * schedule.panelWidth);
      for (Val accumulator : best.accumulate(k, isa, rows, Vals(count * vectors, zero))) {
        to.storeVector(accumulator, whole);
        to = to + isa.lanes;
      }
    };
    // A run takes whole tiles of the bound's, as many as reach its last row.
    const RowTiling &tiling = schedule.tiling;
    SizeExpr rows = tileColumns * schedule.tileRows;
    SizeExpr shortRows = max(rows - tiling.tallTiles * tiling.height, 0);
    SizeExpr tiles = min(ceilDiv(rows, tiling.height), tiling.tallTiles) +
                     ceilDiv(shortRows, std::max<int64_t>(tiling.height - 1, 1));
    forEachTile(k, tiling, {0, k.size(tiles)}, multiplyRows);
  }

  /// `column` is where `channel` lies in the panel.
  void finishTile(const Index &number, const Index &column, const Index &channel, Lanes lanes) {
    Pointer from = accumulators + (number * schedule.panelWidth + column);
    Pointer halfway = k.scratch("halfway", accumulators.elementType(), tile * patch * isa.lanes);
    k.loop({"x", 0, patch}, [&](const Index &x) {
      Vals outputs = transformOutput(collect(patch, [&](int64_t y) {
        return (from + (x + y * patch) * accumulatorsPitch).loadVector(whole);
      }));
      for (int64_t y = 0; y < tile; ++y)
        (halfway + (x + y * patch) * isa.lanes).storeVector(outputs[y], whole);
    });
    auto [down, across] = k.split(number, tileColumns);
    Index firstY = top + down * tile;
    Index firstX = across * tile;
    k.loop({"y", firstY, k.min(firstY + tile, k.size(shape.dims[0].outputSize()))},
           [&](const Index &y) {
             Vals outputs = transformOutput(collect(patch, [&](int64_t x) {
               return (halfway + ((y - firstY) * patch + x) * isa.lanes).loadVector(whole);
             }));
             for (int64_t x = 0; x < tile; ++x)
               k.when(k.less(firstX + x, k.size(shape.dims[1].outputSize())), [&] {
                 storeElements(k, op, {image, y, firstX + x, channel + lanes.index()},
                               (outputs[x] * inverseOfNine) >> lostBits, lanes);
               });
           });
  }

  KernelBuilder &k;
  graph::ConvOp op;
  const InstructionSet &isa;
  const Int8WinogradSchedule &schedule;
  const Int8Microkernel &microkernel;
  ConvShape shape;
  SizeExpr tileColumns;
  Lanes whole;
  int64_t elementsPerVector;
  int64_t steps;
  int64_t stepElements;
  int64_t rowElements;
  /// How far apart the positions of a patch are in each of the three arrays.
  int64_t inputsPitch;
  int64_t filtersPitch;
  int64_t accumulatorsPitch;
  Pointer inputs;
  Pointer filters;
  Pointer accumulators;
  Index image;
  Index top;
};

} // namespace

bool accumulatorsFitWinograd(graph::ConvOp op) {
  ConstantMatrices weights = columnsOfFilter(op.getFilter());
  int64_t below = unsignedZeroPoint(op.getZeroPointAttr());
  int64_t above = UINT8_MAX - below;
  const int8_t *int8Weights =
      weights.elements.values<int8_t>().data() + weights.offsets.batches.front();
  return llvm::all_of(weights.offsets.columns, [&](int64_t column) {
    int64_t positive = 0;
    int64_t negative = 0;
    for (int64_t row : weights.offsets.rows)
      (int8Weights[row + column] > 0 ? positive : negative) += std::abs(int8Weights[row + column]);
    return std::max(positive * above + negative * below, positive * below + negative * above) <=
           INT32_MAX >> lostBits;
  });
}

void generateInt8Winograd(graph::ConvOp op, const Int8WinogradSchedule &schedule,
                          const InstructionSet &isa, PlanBuilder &plan) {
  ConvShape shape = convShapeOf(op);
  Int8Microkernel microkernel(*int16Instruction(isa), isa.lanes, op.getZeroPointAttr());
  PackedInt8 weights = PackedInt8::ofFilter(plan, op, microkernel, schedule.panelWidth,
                                            {shape.inputChannels, /*stepsFirst=*/true});
  KernelBuilder k(plan, op, "winograd");
  WinogradEmitter(k, op, isa, schedule, microkernel).emit(weights.panels(k, 0));
  k.launch();
}

} // namespace castnn::cpu

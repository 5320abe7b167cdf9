#include "targets/cpu/generate/amx/TileRegisters.h"

#include "dialects/cpu/AmxOps.h"
#include "targets/cpu/schedule/AmxSchedule.h"

using namespace mlir;

namespace castnn::cpu {

constexpr int64_t firstLhsTile = 4;
constexpr int64_t firstRhsTile = 6;

static int64_t accumulatorTile(int64_t row, int64_t column) { return 2 * row + column; }

void TileRegisters::use(KernelBuilder &k, int64_t stepBytes, function_ref<void()> body) {
  TileConfigureOp::create(k.ir(), k.location(), stepBytes);
  body();
  TileReleaseOp::create(k.ir(), k.location());
}

void TileRegisters::forEachRegister(function_ref<void(int64_t, int64_t)> body) const {
  auto emitRow = [&](int64_t row) {
    body(row, 0);
    k.when(wide, [&] { body(row, 1); });
  };
  emitRow(0);
  k.when(tall, [&] { emitRow(1); });
}

void TileRegisters::load(int64_t tile, const Pointer &from, int64_t stride, bool streams) const {
  Value index = k.value(from.displacement()).get();
  TileLoadOp::create(k.ir(), k.location(), tile, from.origin().get(), index, stride, streams);
}

void TileRegisters::start(const Pointer &starts) const {
  forEachRegister([&](int64_t row, int64_t column) {
    if (starts)
      load(accumulatorTile(row, column), starts + column * registerRows, 0, /*streams=*/false);
    else
      TileZeroOp::create(k.ir(), k.location(), accumulatorTile(row, column));
  });
}

void TileRegisters::accumulate(const TileOperand &lhs, const TileOperand &rhs) const {
  auto loadHalf = [&](int64_t firstTile, const TileOperand &operand, int64_t half) {
    load(firstTile + half, operand.first + half * operand.registerStride, operand.rowStride,
         operand.streams);
  };
  // The registers are not renamed, so each load comes just before its first use.
  forEachRegister([&](int64_t row, int64_t column) {
    if (column == 0)
      loadHalf(firstLhsTile, lhs, row);
    if (row == 0)
      loadHalf(firstRhsTile, rhs, column);
    TileDotOp::create(k.ir(), k.location(), accumulatorTile(row, column), firstLhsTile + row,
                      firstRhsTile + column, element);
  });
}

void TileRegisters::store(const Pointer &to, int64_t rowStride) const {
  forEachRegister([&](int64_t row, int64_t column) {
    Value index = k.value(to.displacement() + (row * rowStride + column) * registerRows).get();
    TileStoreOp::create(k.ir(), k.location(), accumulatorTile(row, column), to.origin().get(),
                        index, rowStride);
  });
}

} // namespace castnn::cpu

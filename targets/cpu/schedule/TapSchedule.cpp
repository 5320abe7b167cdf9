#include "targets/cpu/schedule/TapSchedule.h"

#include "targets/cpu/schedule/Tasks.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace castnn {

TapReach::TapReach(const WindowDim &dim, int64_t tap) {
  int64_t before = dim.pad - tap * dim.dilation;
  first = std::max<int64_t>(ceilDiv(before, dim.stride), 0);
  count =
      std::max<int64_t>(std::min(ceilDiv(dim.input + before, dim.stride), dim.output) - first, 0);
}

std::optional<std::string> whyNotByTaps(const ConvShape &shape) {
  if (shape.varies() || shape.dims.size() != 2 || shape.dims.front().output == 1)
    return "it needs an image of fixed sizes, with several lines";
  if (!shape.isFloat32 || shape.hasBf16Operands)
    return "it needs float32 operands";
  // Each tap along the line has its own code, and a task keeps the sums of whole lines.
  constexpr int64_t widestWindow = 7;
  constexpr int64_t longestLine = 1024;
  if (shape.dims.back().window > widestWindow || shape.dims.front().window > widestWindow ||
      shape.dims.back().output > longestLine)
    return "the window or the image is too large";
  return std::nullopt;
}

GemmShape tapGemmShape(const ConvShape &shape) {
  return {shape.batch * shape.groups, shape.dims.front().output, shape.dims.back().output,
          shape.inputChannels, shape.outputChannels};
}

GemmSchedule withRows(GemmSchedule gemm, int64_t rows) {
  gemm.shape.rows = rows;
  gemm.tiling = RowTiling(rows, gemm.tiling.height);
  return gemm;
}

GemmSchedule scheduleTaps(const ConvShape &shape, const InstructionSet &isa) {
  GemmSchedule gemm = tileGemm(tapGemmShape(shape), isa);
  // Narrow blocks make tasks that share no weights, and leave room for the sums of many lines.
  constexpr int64_t usualWidth = 64;
  gemm.stripsPerBlock = std::min(gemm.stripsPerBlock, ceilDiv(usualWidth, gemm.stripWidth));
  gemm.columnTasks = std::min(gemm.blocks(), mostUsefulTasks);
  gemm.keepsColumns = true;
  gemm.prefetches = gemm.stripWidth == gemm.panelWidth &&
                    shape.taps() * gemm.packedBytes() > isa.privateCacheBytes / 2;

  int64_t lines = gemm.shape.lines;
  int64_t fitting = isa.privateCacheBytes / 3 / floatBytes / (gemm.shape.rows * gemm.blockWidth());
  int64_t wanted =
      std::min(taskCountFor(real(shape.taps()) * multiplyCycles(gemm, isa)), manyThreads);
  gemm.lineTasks = std::min(lines, std::max(ceilDiv(lines, std::max<int64_t>(fitting, 1)),
                                            ceilDiv(wanted, gemm.shape.batch * gemm.columnTasks)));
  return gemm;
}

double tapCycles(const ConvShape &shape, const InstructionSet &isa) {
  if (whyNotByTaps(shape) ||
      llvm::all_of(shape.dims, [](const WindowDim &dim) { return dim.dilation == 1; }))
    return HUGE_VAL;
  GemmSchedule gemm = scheduleTaps(shape, isa);
  int64_t lines = 0;
  for (int64_t tap = 0; tap < shape.dims.front().window; ++tap)
    lines += TapReach(shape.dims.front(), tap).count;

  // A sum passes through the private cache to be cleared, for each tap, and to be finished.
  constexpr double cyclesPerVector = 3;
  double perPosition =
      cyclesPerVector * real(gemm.shape.batch * ceilDiv(shape.outputChannels, isa.lanes));
  double cycles = 2 * perPosition * real(gemm.shape.lines * gemm.shape.rows);
  for (int64_t tap = 0; tap < shape.dims.back().window; ++tap) {
    int64_t rows = TapReach(shape.dims.back(), tap).count;
    if (rows == 0)
      continue;
    GemmSchedule own = withRows(gemm, rows);
    own.shape.lines = lines;
    cycles += multiplyCycles(own, isa) + perPosition * real(lines * rows);
  }
  double fetching = real(shape.taps()) * weightCycles(gemm, isa);
  constexpr double shareNotOverlapped = 0.4;
  return std::max(cycles, fetching) + shareNotOverlapped * std::min(cycles, fetching);
}

} // namespace castnn

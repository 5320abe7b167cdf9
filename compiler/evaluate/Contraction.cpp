// Finds a reduction's rows and columns, and multiplies them in Goto/BLIS-style blocks.
#include "compiler/evaluate/Contraction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/SmallBitVector.h"

#include <bit>
#include <cstring>

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

constexpr int64_t tileRows = 4;
constexpr int64_t panelWidth = 8;
constexpr int64_t blockRows = 48;
constexpr int64_t blockDepth = 256;
/// With fewer terms in all, the interpreter takes next to no time.
constexpr int64_t leastTerms = 1 << 16;

/// The dimensions of the domain along which `value`, a value of `body`, may vary.
static llvm::SmallBitVector varyingDims(Block &body, Value value, size_t rank) {
  llvm::SmallBitVector dims(rank);
  llvm::DenseSet<Value> needed{value};
  for (Operation &outer : llvm::reverse(body)) {
    if (llvm::none_of(outer.getResults(), [&](Value result) { return needed.contains(result); }))
      continue;
    outer.walk([&](Operation *op) {
      needed.insert_range(op->getOperands());
      if (auto index = dyn_cast<IndexOp>(op))
        dims.set(index.getDim());
      if (auto read = dyn_cast<ReadOp>(op))
        for (size_t dim = 0; dim < rank; ++dim)
          if (read.getMap().isFunctionOfDim(dim))
            dims.set(dim);
    });
  }
  return dims;
}

/// `dot(indices, strides)` for all indices of `shape`, in row-major order.
static std::vector<int64_t> positionsOf(ArrayRef<int64_t> shape, ArrayRef<int64_t> strides) {
  std::vector<int64_t> positions{0};
  for (auto [size, stride] : llvm::zip_equal(shape, strides))
    for (int64_t outer : std::exchange(positions, {}))
      for (int64_t index = 0; index < size; ++index)
        positions.push_back(outer + index * stride);
  return positions;
}

/// Dense strides, which are 0 where `shape` has size 1.
static Shape broadcastStrides(ArrayRef<int64_t> shape) {
  Shape strides = denseStrides(shape);
  for (auto [stride, size] : llvm::zip_equal(strides, shape))
    stride = size == 1 ? 0 : stride;
  return strides;
}

/// The multiplication that gives the terms of `op`, if it is a sum of such and never fails.
static Operation *multiplicationOf(ReduceOp op) {
  Operation *term = yieldedBy(op.getBody())[0].getDefiningOp();
  bool mayFail =
      op.getBody().walk([](GuardOp) { return WalkResult::interrupt(); }).wasInterrupted();
  bool suits = op.getCombiner() == Combiner::Sum && !mayFail &&
               isa_and_nonnull<arith::MulFOp, arith::MulIOp>(term) &&
               (op.getComputedType().isIndex() || elementBytes(op.getComputedType()) >= 4);
  return suits ? term : nullptr;
}

std::optional<Contraction> Contraction::of(ReduceOp op, ArrayRef<int64_t> shape,
                                           ArrayRef<int64_t> extents) {
  Operation *multiplication = multiplicationOf(op);
  if (!multiplication || product(shape) * product(extents) < leastTerms)
    return std::nullopt;
  auto linesOf = [&](Value factor) {
    llvm::SmallBitVector dims =
        varyingDims(op.getBody().front(), factor, shape.size() + extents.size());
    return Shape(llvm::map_range(llvm::seq(shape.size()),
                                 [&](size_t dim) { return dims[dim] ? shape[dim] : 1; }));
  };
  // Only the columns are held whole, so they are the smaller operand.
  Contraction result;
  result.rows.factor = multiplication->getOperand(0);
  result.columns.factor = multiplication->getOperand(1);
  Shape rowLines = linesOf(result.rows.factor);
  Shape columnLines = linesOf(result.columns.factor);
  if (product(rowLines) < product(columnLines)) {
    std::swap(result.rows.factor, result.columns.factor);
    std::swap(rowLines, columnLines);
  }
  Shape gemms;
  Shape columns;
  for (auto [size, row, column] : llvm::zip_equal(shape, rowLines, columnLines)) {
    row = column == 1 ? size : row;
    gemms.push_back(std::min(row, column));
    columns.push_back(column / gemms.back());
  }
  if (product(columns) < panelWidth / 2)
    return std::nullopt;

  result.depth = product(extents);
  result.isFloat = isa<arith::MulFOp>(multiplication);
  result.width = roundUp(product(columns), panelWidth);
  result.rows.domain = llvm::to_vector(llvm::concat<const int64_t>(rowLines, extents));
  result.rows.gemms = positionsOf(rowLines, broadcastStrides(gemms));
  result.rows.offsets = positionsOf(rowLines, denseStrides(shape));
  result.columns.domain = llvm::to_vector(llvm::concat<const int64_t>(columnLines, extents));
  result.columns.gemms = positionsOf(columnLines, broadcastStrides(gemms));
  result.columns.offsets = positionsOf(columns, denseStrides(shape));
  result.columnNumbers = positionsOf(columnLines, broadcastStrides(columns));
  result.panels.resize(product(gemms) * result.width * result.depth);
  return result;
}

void Contraction::pack(ArrayRef<Lane> factors, int64_t first) {
  for (int64_t line = first / depth, step = first % depth; !factors.empty(); ++line, step = 0) {
    int64_t column = columns.gemms[line] * width + columnNumbers[line];
    Lane *panel = &panels[column / panelWidth * panelWidth * depth + column % panelWidth];
    for (; step < depth && !factors.empty(); ++step)
      panel[step * panelWidth] = factors.consume_front();
  }
}

/// Adds `steps` terms to each sum of a tile. The rows are `depth` apart, and their sums `width`.
template <typename T>
[[gnu::always_inline]] static inline void multiplyTile(const Lane *rows, int64_t depth,
                                                       const Lane *panel, int64_t steps, Lane *sums,
                                                       int64_t width) {
  constexpr int64_t half = panelWidth / 2;
  using Vector [[gnu::vector_size(half * sizeof(T))]] = T;
  Vector tile[2 * tileRows];
#pragma GCC unroll 8
  for (int64_t part = 0; part < 2 * tileRows; ++part)
    std::memcpy(&tile[part], sums + part / 2 * width + part % 2 * half, sizeof(Vector));
  for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 8
    for (int64_t part = 0; part < 2 * tileRows; ++part) {
      Vector column;
      std::memcpy(&column, panel + step * panelWidth + part % 2 * half, sizeof(Vector));
      tile[part] += column * std::bit_cast<T>(rows[part / 2 * depth + step]);
    }
  }
#pragma GCC unroll 8
  for (int64_t part = 0; part < 2 * tileRows; ++part)
    std::memcpy(sums + part / 2 * width + part % 2 * half, &tile[part], sizeof(Vector));
}

using Microkernel = void (*)(const Lane *, int64_t, const Lane *, int64_t, Lane *, int64_t);

#ifdef __x86_64__
template <typename T>
[[gnu::target("avx2")]] static void multiplyTileWithAvx2(const Lane *rows, int64_t depth,
                                                         const Lane *panel, int64_t steps,
                                                         Lane *sums, int64_t width) {
  multiplyTile<T>(rows, depth, panel, steps, sums, width);
}
#endif

/// All give the same bits.
template <typename T>
static Microkernel fastestMicrokernel() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2"))
    return multiplyTileWithAvx2<T>;
#endif
  return multiplyTile<T>;
}

Contraction::RowBlock::RowBlock(const Contraction &whole, MutableArrayRef<Lane> totals)
    : whole(whole), totals(totals),
      lines(std::min(blockRows, roundUp(std::ssize(whole.rows.offsets), tileRows)) * whole.depth) {}

void Contraction::RowBlock::add(ArrayRef<Lane> factors, int64_t first) {
  const int64_t depth = whole.depth;
  for (int64_t row = first / depth, step = first % depth; !factors.empty(); ++row, step = 0) {
    if (rowCount == blockRows || whole.rows.gemms[row] != whole.rows.gemms[firstRow])
      flush();
    if (rowCount == 0)
      firstRow = row;
    ArrayRef<Lane> part = factors.take_front(depth - step);
    llvm::copy(part, &lines[rowCount * depth + step]);
    factors = factors.drop_front(part.size());
    rowCount += step + std::ssize(part) == depth;
  }
}

void Contraction::RowBlock::flush() {
  const int64_t depth = whole.depth;
  const int64_t width = whole.width;
  Microkernel multiply =
      whole.isFloat ? fastestMicrokernel<double>() : fastestMicrokernel<uint64_t>();
  const Lane *panels = &whole.panels[whole.rows.gemms[firstRow] * width * depth];
  accumulators.assign(roundUp(rowCount, tileRows) * width, Lane{});
  for (int64_t step = 0; step < depth; step += blockDepth)
    for (int64_t column = 0; column < width; column += panelWidth)
      for (int64_t row = 0; row < rowCount; row += tileRows)
        multiply(&lines[row * depth + step], depth, panels + column * depth + step * panelWidth,
                 std::min(blockDepth, depth - step), &accumulators[row * width + column], width);
  for (int64_t row = 0; row < rowCount; ++row) {
    Lane *results = &totals[whole.rows.offsets[firstRow + row]];
    const Lane *sum = &accumulators[row * width];
    for (int64_t offset : whole.columns.offsets)
      results[offset] = *sum++;
  }
  rowCount = 0;
}

} // namespace castnn

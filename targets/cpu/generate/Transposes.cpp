#include "targets/cpu/generate/Transposes.h"

#include "compiler/generate/LaneOps.h"
#include "targets/cpu/generate/LaneShuffles.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;

namespace castnn::cpu {

Val asByteGroups(Val integers) {
  Builder &b = integers.builder();
  int64_t lanes = integers.lanes();
  Val column = b.create<vector::ShapeCastOp>(VectorType::get({lanes, 1}, b.ir().getI32Type()),
                                             integers.get());
  return b.create<vector::BitCastOp>(VectorType::get({lanes, bytesPerLane}, b.ir().getI8Type()),
                                     column.get());
}

bool canShuffle(Type element) { return bitsOfLane(element) <= 32; }

/// Every target shuffles vectors of floats, so other elements travel in the bits of those.
static Val toFloatLanes(Val vector) {
  Builder &b = vector.builder();
  if (vector.elementType().isF32())
    return vector;
  if (vector.isFloat())
    vector = bitcast(vector, b.ir().getI16Type());
  return bitcast(convert(vector, b.ir().getI32Type()), b.f32());
}

static Val fromFloatLanes(Val vector, Type element) {
  if (element.isF32())
    return vector;
  OpBuilder &ir = vector.builder().ir();
  Val bits = convert(bitcast(vector, ir.getI32Type()), ir.getIntegerType(bitsOfLane(element)));
  return isa<FloatType>(element) ? bitcast(bits, element) : bits;
}

static Val shuffled(Val lhs, Val rhs, ArrayRef<int64_t> mask) {
  return lhs.builder().create<vector::ShuffleOp>(lhs.get(), rhs.get(), mask);
}

namespace {

/// Collects the elements of a vector from *windows*, which are loads of neighbouring elements. The
/// windows are placed so that, if possible, each element stays in its lane until one permutation
/// at the end: joining them then takes only blends.
class Windows {
public:
  /// Nothing if the lanes are not a constant distance apart, or need too many windows.
  static std::optional<Windows> plan(const Index &offset, Lanes lanes) {
    Windows windows(lanes.width);
    Index first = inLane(offset, 0);
    for (int64_t lane = 0; lane < lanes.count; ++lane) {
      std::optional<int64_t> distance = (inLane(offset, lane) - first).asConstant();
      if (!distance)
        return std::nullopt;
      windows.wanted.push_back(*distance);
    }
    windows.cover();
    // Each window costs about as much as two elements that are loaded alone.
    if (2 * std::ssize(windows.joins) > lanes.count)
      return std::nullopt;
    return windows;
  }

  Val load(const Pointer &firstLane) const {
    Val joined;
    for (const Join &join : joins) {
      Val window = toFloatLanes((firstLane + join.start).loadVector(Lanes::upTo(width, span)));
      joined = joined ? shuffled(joined, window, join.mask) : window;
    }
    Shape order;
    for (int64_t distance : wanted)
      order.push_back(llvm::find(held, distance) - held.begin());
    order.resize(width, order.back());
    return fromFloatLanes(shuffled(joined, joined, order), firstLane.elementType());
  }

private:
  struct Join {
    int64_t start;
    Shape mask;
  };

  explicit Windows(int64_t width) : width(width), held(width) {}

  void cover() {
    missing = wanted;
    llvm::sort(missing);
    missing.erase(llvm::unique(missing), missing.end());
    int64_t firstStart = missing.front();
    int64_t lastStart = missing.back() - width + 1;
    span = missing.back() - firstStart + 1;
    // The outer windows have no freedom, so the others fit in around them.
    add(firstStart);
    if (!missing.empty())
      add(lastStart);
    while (!missing.empty()) {
      int64_t best = missing.front();
      for (int64_t start = best; start >= std::max(firstStart, missing.front() - width + 1);
           --start)
        if (meritOf(start) > meritOf(best))
          best = start;
      add(best);
    }
  }

  Shape missingIn(int64_t start) const {
    return Shape(llvm::make_filter_range(
        missing, [&](int64_t distance) { return distance >= start && distance < start + width; }));
  }

  /// How many elements a window brings, and how many of those can stay in their lanes.
  std::pair<int64_t, int64_t> meritOf(int64_t start) const {
    Shape brought = missingIn(start);
    return {std::ssize(brought),
            llvm::count_if(brought, [&](int64_t distance) { return !held[distance - start]; })};
  }

  void add(int64_t start) {
    Shape mask(width);
    std::iota(mask.begin(), mask.end(), 0);
    auto place = [&](int64_t distance, int64_t lane) {
      held[lane] = distance;
      mask[lane] = width + distance - start;
      llvm::erase(missing, distance);
    };
    for (int64_t distance : missingIn(start))
      if (!held[distance - start])
        place(distance, distance - start);
    for (int64_t distance : missingIn(start))
      place(distance, llvm::find(held, std::nullopt) - held.begin());
    joins.push_back({start, mask});
  }

  int64_t width;
  /// All positions are distances from the element of the first lane.
  Shape wanted;
  Shape missing;
  int64_t span = 0;
  /// What each lane has once the windows so far are joined.
  SmallVector<std::optional<int64_t>> held;
  SmallVector<Join, 4> joins;
};

} // namespace

bool isNearlyContiguous(const Index &offset, Lanes lanes) {
  return Windows::plan(offset, lanes).has_value();
}

Val loadShuffled(const Pointer &from, Lanes lanes) {
  const Index &offset = from.displacement();
  std::optional<int64_t> stride = offset.strideOf(Lanes::variable);
  if (stride != 0 && stride != 1 && canShuffle(from.elementType()))
    if (std::optional<Windows> windows = Windows::plan(offset, lanes))
      return windows->load(Pointer(from.origin(), inLane(offset, 0)));
  return from.load(lanes);
}

/// Four columns share the lanes of a vector, so that one transposition serves them all.
static void transposeBytes(const StridedRows &from, const StridedRows &to, int64_t rows,
                           int64_t width) {
  Builder &b = from.corner.builder();
  Type int32 = b.ir().getI32Type();
  Vals square;
  for (int64_t lane = 0; lane < width; ++lane) {
    Val groups;
    for (int64_t byte = 0; byte < bytesPerLane; ++byte) {
      Pointer column = from.corner + (lane * bytesPerLane + byte) * from.stride;
      Val own = convert(column.loadVector({width, rows}).asUnsigned(), int32);
      groups = groups ? groups | (own << (8 * byte)) : own;
    }
    square.push_back(toFloatLanes(groups));
  }
  square = transposed(square);
  for (int64_t row = 0; row < rows; ++row)
    (to.corner + row * to.stride).storeGroups(asByteGroups(fromFloatLanes(square[row], int32)));
}

void transposeTile(const StridedRows &from, const StridedRows &to, int64_t rows, int64_t columns,
                   int64_t width) {
  Type element = from.corner.elementType();
  Pointer source = from.corner.pinned("from");
  Pointer target = to.corner.pinned("to");
  if (columns > width)
    return transposeBytes({source, from.stride}, {target, to.stride}, rows, width);
  if (!canShuffle(element)) {
    source.builder().loop({"row", 0, rows}, [&](const Index &row) {
      for (int64_t column = 0; column < columns; ++column)
        (target + row * to.stride + column).store((source + column * from.stride + row).load());
    });
    return;
  }
  Vals square;
  for (int64_t column = 0; column < columns; ++column)
    square.push_back(toFloatLanes((source + column * from.stride).loadVector({width, rows})));
  square.resize(width, square.back());
  square = transposed(square);
  for (int64_t row = 0; row < rows; ++row)
    (target + row * to.stride).storeVector(fromFloatLanes(square[row], element), {width, columns});
}

} // namespace castnn::cpu

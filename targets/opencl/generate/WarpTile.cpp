#include "targets/opencl/generate/WarpTile.h"

using namespace mlir;

namespace castnn::opencl {

WarpTile::WarpTile(KernelBuilder &k, MmaInput input, int64_t rows, int64_t columns, bool isWide,
                   const Index &item)
    : lane(named(k, item % warpSize, "lane")), quad(named(k, lane / members, "quad")),
      member(named(k, lane % members, "member")), k(k), input(input), rows(rows), columns(columns),
      isWide(isWide) {}

Vals WarpTile::zeros() const {
  const Type sum = input == MmaInput::Int8 ? k.ir().getI32Type() : k.f32();
  return Vals(fragmentsDown() * columns / mmaColumns,
              k.integer(0, VectorType::get(vectorLanes, sum)));
}

Index WarpTile::columnLoadedBy(const Index &number) const {
  const Index own = number % quads;
  return number / quads * blockColumns + (isWide ? own : own / 2 + own % 2 * members) * vectorLanes;
}

Vals WarpTile::loadLefts(function_ref<Pointer(const Index &, const Index &)> locate) const {
  Vals lefts;
  for (int64_t row = 0; row < rows; row += mmaRows)
    lefts.push_back(loadMatrices(locate(lane % mmaRows + row, lane / mmaRows)));
  return lefts;
}

void WarpTile::multiply(ArrayRef<Val> lefts, ArrayRef<Val> rights,
                        MutableArrayRef<Val> accumulators) const {
  Val *sum = accumulators.begin();
  for (const Val left : lefts)
    for (int64_t block = 0; block < blocks(); ++block)
      for (int64_t column = 0; column < vectorLanes; ++column, ++sum)
        *sum = mma(input, left, extractLane(rights[2 * block], column),
                   extractLane(rights[2 * block + 1], column), *sum);
}

SmallVector<Accumulators> WarpTile::unpack(ArrayRef<Val> accumulators, const Index &firstRow,
                                           const Index &firstColumn) const {
  SmallVector<Accumulators> all;
  for (int64_t row = 0; row < rows / quads; ++row)
    for (int64_t block = 0; block < blocks(); ++block)
      for (int64_t half = 0; half < 2; ++half) {
        Vals values;
        for (const Val sums :
             accumulators.slice((row / 2 * blocks() + block) * vectorLanes, vectorLanes))
          values.push_back(extractLane(sums, row % 2 * 2 + half));
        const Index vector = isWide ? member * 2 + half : member + half * members;
        all.push_back({0, firstRow + quad + row * quads,
                       firstColumn + block * blockColumns + vector * vectorLanes,
                       vectorOf(values)});
      }
  return all;
}

Val leftFragment(Val upperRow, Val lowerRow, int64_t half) {
  return vectorOf({extractLane(upperRow, 2 * half), extractLane(lowerRow, 2 * half),
                   extractLane(upperRow, 2 * half + 1), extractLane(lowerRow, 2 * half + 1)});
}

} // namespace castnn::opencl

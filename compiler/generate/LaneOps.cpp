#include "compiler/generate/LaneOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace castnn {

unsigned bitsOfLane(Type type) {
  Type element = getElementTypeOrSelf(type);
  return element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
}

Val anyLane(Val mask) {
  Builder &b = mask.builder();
  if (APInt known; matchPattern(mask.get(), m_ConstantInt(&known)))
    return b.boolean(!known.isZero());
  return mask.lanes() ? b.create<vector::ReductionOp>(vector::CombiningKind::OR, mask.get()) : mask;
}

Val lanesInUse(Builder &b, Lanes lanes) {
  SmallVector<bool> used(lanes.count, true);
  used.resize(lanes.width, false);
  return b.create<arith::ConstantOp>(b.ir().getBoolVectorAttr(used));
}

static bool fitsInt32(const Index &index) {
  return index.min() > INT32_MIN && index.max() <= INT32_MAX;
}

Val valueInLanes(Builder &b, const Index &index, Lanes lanes) {
  std::optional<int64_t> stride = index.strideOf(Lanes::variable);
  if (stride == 0)
    return b.value(index);
  Type indexType = b.ir().getIndexType();
  Type type = fitsInt32(index) ? b.ir().getI32Type() : b.ir().getI64Type();
  auto valueIn = [&](int64_t lane) { return convert(b.value(inLane(index, lane)), type); };
  if (stride) {
    SmallVector<int32_t> numbers = llvm::to_vector(llvm::seq(static_cast<int32_t>(lanes.count)));
    numbers.resize(lanes.width, static_cast<int32_t>(lanes.count - 1));
    Val lane = b.create<arith::ConstantOp>(b.ir().getI32VectorAttr(numbers));
    return convert(valueIn(0) + convert(lane, type) * *stride, indexType);
  }
  SmallVector<Value> elements;
  for (int64_t lane = 0; lane < lanes.width; ++lane)
    elements.push_back(lane < lanes.count ? valueIn(lane).get() : elements.back());
  return convert(b.create<vector::FromElementsOp>(VectorType::get(lanes.width, type), elements),
                 indexType);
}

static Val offsetsOf(const Pointer &pointer) {
  Builder &b = pointer.builder();
  Val offsets = b.value(pointer.displacement());
  return fitsInt32(pointer.displacement()) ? convert(offsets, b.ir().getI32Type()) : offsets;
}

static Pointer inOneLane(const Pointer &pointer, Val offsets, int64_t lane) {
  Builder &b = pointer.builder();
  Val offset = convert(extractLane(offsets, lane), b.ir().getIndexType());
  return Pointer(pointer.origin(),
                 b.bind(offset, pointer.displacement().min(), pointer.displacement().max()));
}

Val gather(const Pointer &pointer, Lanes lanes) {
  Builder &b = pointer.builder();
  Val offsets = offsetsOf(pointer);
  if (offsets.lanes() == 0)
    return inOneLane(pointer, offsets, 0).load();
  auto type = VectorType::get(lanes.width, pointer.elementType());
  if (bitsOfLane(type) == 32 && bitsOfLane(offsets.type()) == 32) {
    Value all = lanesInUse(b, Lanes::full(lanes.width)).get();
    Value start = b.value(0).get();
    Value unused = b.integer(0, type).get();
    return b.wrap(vector::GatherOp::create(b.ir(), b.location(), type, pointer.origin().get(),
                                           ValueRange(start), offsets.get(), all, unused));
  }
  SmallVector<Value> elements;
  for (int64_t lane = 0; lane < lanes.width; ++lane)
    elements.push_back(lane < lanes.count ? inOneLane(pointer, offsets, lane).load().get()
                                          : elements.back());
  return b.create<vector::FromElementsOp>(type, elements);
}

void scatter(const Pointer &pointer, Val values, Lanes lanes) {
  Val offsets = offsetsOf(pointer);
  for (int64_t lane = 0; lane < lanes.count; ++lane)
    inOneLane(pointer, offsets, lane).store(extractLane(values, lane));
}

} // namespace castnn

// Makes packs of inputs and of weights. Unsigned inputs become signed, as does their zero point.
#include "targets/opencl/generate/PackedInt8.h"

#include "targets/opencl/generate/WorkItems.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace castnn::opencl {

static int64_t signedZeroPoint(IntegerAttr zeroPoint) {
  const APSInt zero = zeroPoint.getAPSInt();
  return zero.getExtValue() - (zero.isUnsigned() ? 128 : 0);
}

static Val splatPack(Builder &b, int64_t value) {
  const APInt bits = APInt::getSplat(32, APInt(8, value, /*isSigned=*/true));
  return b.integer(bits.getSExtValue(), b.ir().getI32Type());
}

Val signedPacks(Val packs) { return packs ^ splatPack(packs.builder(), -128); }

Val loadInt8Packs(IntegerAttr zeroPoint, function_ref<Pointer(const Index &)> elementAt,
                  Lanes lanes) {
  const Lanes elements = Lanes::full(int8PerPack);
  Vals packs;
  for (int64_t number = 0; number < lanes.count; ++number) {
    const Val four = broadcast(elementAt(elements.index() + number * int8PerPack).load(elements),
                               elements.width);
    Builder &b = four.builder();
    packs.push_back(extractLane(
        b.create<vector::BitCastOp>(VectorType::get(1, b.ir().getI32Type()), four.get()), 0));
  }
  const Val loaded = lanes.width ? vectorOf(packs) : packs[0];
  return zeroPoint.getAPSInt().isUnsigned() ? signedPacks(loaded) : loaded;
}

Val paddingPack(Builder &b, IntegerAttr zeroPoint) {
  return splatPack(b, signedZeroPoint(zeroPoint));
}

Val addPackDotProducts(Val left, Val right, Val accumulators) {
  Builder &b = accumulators.builder();
  const int64_t lanes = accumulators.lanes();
  const Type i8 = b.ir().getI8Type();
  auto groups = [&](Val packs) {
    const Val elements = b.create<vector::BitCastOp>(VectorType::get(lanes * int8PerPack, i8),
                                                     broadcast(packs, lanes).get());
    return b.create<vector::ShapeCastOp>(VectorType::get({lanes, int8PerPack}, i8), elements.get())
        .get();
  };
  const Value lefts = groups(left);
  return b.create<kernel::DotOp>(accumulators.type(), lefts, groups(right), accumulators.get(),
                                 IntegerAttr(),
                                 /*is_unsigned=*/false);
}

PackedInt8Weights::PackedInt8Weights(const HostTensor &weights, IntegerAttr zeroPoint) {
  const int64_t batch = weights.shape()[0], depth = weights.shape()[1],
                columns = weights.shape()[2];
  const Type i32 = IntegerType::get(zeroPoint.getContext(), 32);
  packs = HostTensor::zeros(RankedTensorType::get({batch, depth / int8PerPack, columns}, i32));
  corrections = HostTensor::zeros(RankedTensorType::get({batch, columns}, i32));
  const int64_t zero = signedZeroPoint(zeroPoint);
  const int8_t *from = weights.values<int8_t>().data();
  for (int64_t row = 0; row < batch * depth; ++row) {
    int8_t *to = &packs.mutableValues<int8_t>()[row / int8PerPack * columns * int8PerPack];
    uint32_t *correction = &corrections.mutableValues<uint32_t>()[row / depth * columns];
    for (int64_t column = 0; column < columns; ++column, ++from) {
      to[column * int8PerPack + row % int8PerPack] = *from;
      correction[column] -= static_cast<uint32_t>(zero * *from);
    }
  }
}

} // namespace castnn::opencl

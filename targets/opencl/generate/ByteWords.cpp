// Makes words of inputs and of weights. Unsigned inputs become signed, as does their zero point.
#include "targets/opencl/generate/ByteWords.h"

#include "targets/opencl/generate/WorkItems.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace castnn::opencl {

static int64_t signedZeroPoint(IntegerAttr zeroPoint) {
  const APSInt zero = zeroPoint.getAPSInt();
  return zero.getExtValue() - (zero.isUnsigned() ? 128 : 0);
}

static Val wordOf(Builder &b, int64_t byte) {
  const APInt word = APInt::getSplat(32, APInt(8, byte, /*isSigned=*/true));
  return b.integer(word.getSExtValue(), b.ir().getI32Type());
}

Val loadWords(IntegerAttr zeroPoint, function_ref<Pointer(const Index &)> byteAt, Lanes lanes) {
  const Lanes bytes = Lanes::full(bytesPerWord);
  Vals words;
  for (int64_t word = 0; word < lanes.count; ++word) {
    const Val four =
        broadcast(byteAt(bytes.index() + word * bytesPerWord).load(bytes), bytes.width);
    Builder &b = four.builder();
    words.push_back(extractLane(
        b.create<vector::BitCastOp>(VectorType::get(1, b.ir().getI32Type()), four.get()), 0));
  }
  const Val loaded = lanes.width ? vectorOf(words) : words[0];
  return zeroPoint.getAPSInt().isUnsigned() ? loaded ^ wordOf(loaded.builder(), -128) : loaded;
}

Val paddingWord(Builder &b, IntegerAttr zeroPoint) { return wordOf(b, signedZeroPoint(zeroPoint)); }

Val addWordProducts(Val left, Val right, Val sums) {
  Builder &b = sums.builder();
  const int64_t lanes = sums.lanes();
  const Type byte = b.ir().getI8Type();
  auto groups = [&](Val words) {
    const Val bytes = b.create<vector::BitCastOp>(VectorType::get(lanes * bytesPerWord, byte),
                                                  broadcast(words, lanes).get());
    return b.create<vector::ShapeCastOp>(VectorType::get({lanes, bytesPerWord}, byte), bytes.get())
        .get();
  };
  const Value lefts = groups(left);
  return b.create<kernel::DotOp>(sums.type(), lefts, groups(right), sums.get(), IntegerAttr(),
                                 /*is_unsigned=*/false);
}

WordWeights::WordWeights(const HostTensor &bytes, IntegerAttr zeroPoint) {
  const int64_t batch = bytes.shape()[0], depth = bytes.shape()[1], columns = bytes.shape()[2];
  const Type i32 = IntegerType::get(zeroPoint.getContext(), 32);
  words = HostTensor::zeros(RankedTensorType::get({batch, depth / bytesPerWord, columns}, i32));
  corrections = HostTensor::zeros(RankedTensorType::get({batch, columns}, i32));
  const int64_t zero = signedZeroPoint(zeroPoint);
  const int8_t *from = bytes.values<int8_t>().data();
  for (int64_t row = 0; row < batch * depth; ++row) {
    int8_t *to = &words.mutableValues<int8_t>()[row / bytesPerWord * columns * bytesPerWord];
    uint32_t *correction = &corrections.mutableValues<uint32_t>()[row / depth * columns];
    for (int64_t column = 0; column < columns; ++column, ++from) {
      to[column * bytesPerWord + row % bytesPerWord] = *from;
      correction[column] -= static_cast<uint32_t>(zero * *from);
    }
  }
}

} // namespace castnn::opencl

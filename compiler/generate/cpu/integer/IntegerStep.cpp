#include "compiler/generate/cpu/integer/IntegerStep.h"

#include "dialects/kernel/KernelOps.h"

using namespace mlir;

namespace castnn::cpu {

constexpr int64_t signBit = 128;

int64_t aboveLeastByte(IntegerAttr zeroPoint) {
  APSInt zero = zeroPoint.getAPSInt();
  return zero.getExtValue() + (zero.isUnsigned() ? 0 : signBit);
}

IntegerStep::IntegerStep(const InstructionSet &isa, IntegerAttr zeroPoint, bool hasSmallPairs)
    : dot(hasSmallPairs ? IntegerDot::UnsignedBytes : isa.integerDot), smallPairs(hasSmallPairs),
      vectorLanes(isa.lanes), isUnsigned(zeroPoint.getAPSInt().isUnsigned()),
      zeroPoint(zeroPoint.getAPSInt().getExtValue()) {
  if (dot == (isUnsigned ? IntegerDot::SignedBytes : IntegerDot::UnsignedBytes))
    shift = isUnsigned ? -signBit : signBit;
}

VectorType IntegerStep::groupsType(Builder &b) const {
  return VectorType::get({vectorLanes, group()}, b.ir().getIntegerType(32 / group()));
}

Val IntegerStep::loadGroups(const Pointer &from, bool splat, bool extendsByZeros) const {
  return from.loadGroups(groupsType(from.builder()), splat, extendsByZeros);
}

Val IntegerStep::loadWeights(const Pointer &from, int64_t) const { return loadGroups(from); }

Val IntegerStep::loadFactor(const Pointer &from, int64_t) const {
  return loadGroups(from, /*splat=*/true);
}

Val IntegerStep::loadFactors(const Pointer &from, int64_t) const { return loadGroups(from); }

/// A row's multiplications come before its additions, or else more of those take the units that
/// could be multiplying.
static Val addProductsOfWords(Val factor, Val weights, Val sum) {
  Builder &b = sum.builder();
  Val products;
  {
    OpBuilder::InsertionGuard guard(b.ir());
    Operation *latest = nullptr;
    for (Operation *user : factor.get().getUsers())
      latest = !latest || latest->isBeforeInBlock(user) ? user : latest;
    if (latest)
      b.ir().setInsertionPointAfter(latest);
    Value zero = sum.like(0).get();
    products =
        b.create<kernel::DotOp>(sum.type(), factor.get(), weights.get(), zero, IntegerAttr());
  }
  return sum + products;
}

Val IntegerStep::multiplyAdd(Val factor, std::optional<int64_t> lane, Val weights, Val sum) const {
  if (group() == 2)
    return addProductsOfWords(factor, weights, sum);
  Builder &b = sum.builder();
  Val result = b.create<kernel::DotOp>(sum.type(), factor.get(), weights.get(), sum.get(),
                                       lane ? b.ir().getI64IntegerAttr(*lane) : IntegerAttr(),
                                       /*is_unsigned=*/dot == IntegerDot::UnsignedBytes);
  if (smallPairs)
    result.get().getDefiningOp()->setDiscardableAttr(kernel::smallPairsAttrName,
                                                     b.ir().getUnitAttr());
  return result;
}

Pointer IntegerStep::stagingArea(KernelBuilder &k, int64_t count) const {
  return k.scratch("staged", groupsType(k).getElementType(), count + vectorLanes * group());
}

void IntegerStep::stage(KernelBuilder &k, const Pointer &to, const Pointer &from,
                        const Index &count, int64_t stride) const {
  int64_t width = vectorLanes * group();
  auto shifted = [&](Val staged) { return shift == 0 ? staged : staged ^ -signBit; };
  auto stageVector = [&](const Index &at) {
    (to + at).storeGroups(shifted(loadGroups(from + at, /*splat=*/false, isUnsigned)));
  };
  auto stageElement = [&](const Index &at) {
    Val byte = (from + at * stride).load().asUnsigned(isUnsigned);
    (to + at).store(shifted(convert(byte, to.elementType())));
  };
  auto byElements = [&] {
    constexpr int64_t mostUnrolled = 4;
    if (std::optional<int64_t> few = count.asConstant(); few && *few <= mostUnrolled)
      llvm::for_each(llvm::seq(*few), stageElement);
    else
      k.loop({"element", 0, count}, stageElement);
  };
  auto byVectors = [&] {
    k.loop({"vector", 0, count / width}, [&](const Index &vector) { stageVector(vector * width); });
    // The last vector overlaps the one before, so as to read nothing beyond the bytes.
    if ((count % width).asConstant() != 0)
      stageVector(count - width);
  };
  k.when(stride == 1 ? k.less(width - 1, count) : k.boolean(false), byVectors, byElements);
}

void IntegerStep::pad(KernelBuilder &k, const Pointer &to, const Index &count) const {
  k.loop({"vector", 0, count, vectorLanes * group()},
         [&](const Index &at) { (to + at).storeGroups(k.integer(stagedZero(), groupsType(k))); });
}

void IntegerStep::stageBox(KernelBuilder &k, const Pointer &box, Value input,
                           ArrayRef<int64_t> sizes, int64_t channels,
                           ArrayRef<Index> origin) const {
  ArrayRef<int64_t> shape = graph::shapeOf(input);
  Shape strides = stridesOf(input);
  size_t along = sizes.size();
  int64_t length = sizes.back();
  Index begin = k.min(k.max(0, origin[along] * -1), length);
  Index end = k.max(k.min(length, shape[along] - origin[along]), begin);

  // Lines are written in order, since padding may run over into what follows.
  auto stageLine = [&](const Pointer &line, const Indices &start) {
    auto source = [&](const Index &x) {
      Indices position = start;
      position[along] += x;
      return k.at(input, position);
    };
    pad(k, line, begin * channels);
    if (strides[along] == channels && (strides.back() == 1 || channels == 1))
      stage(k, line + begin * channels, source(begin), (end - begin) * channels);
    else
      k.loop({"x", begin, end}, [&](const Index &x) {
        stage(k, line + x * channels, source(x), channels, strides.back());
      });
    pad(k, line + end * channels, (length - end) * channels);
  };
  k.loopNest("y", sizes.drop_back(), {}, [&](const Indices &within, const Vals &) {
    Indices start(origin);
    Val inside = k.boolean(true);
    for (auto [dim, index] : llvm::enumerate(within)) {
      start[dim + 1] += index;
      inside = inside & k.inRange(start[dim + 1], shape[dim + 1]);
    }
    Pointer line = box + linearize(within, sizes.drop_back()) * (length * channels);
    k.when(inside, [&] { stageLine(line, start); }, [&] { pad(k, line, length * channels); });
    return Vals();
  });
}

} // namespace castnn::cpu

#include "targets/cpu/generate/int8/Int8Microkernel.h"

#include "dialects/kernel/KernelOps.h"

using namespace mlir;

namespace castnn::cpu {

constexpr int64_t signBit = 128;

int64_t unsignedZeroPoint(IntegerAttr zeroPoint) {
  APSInt zero = zeroPoint.getAPSInt();
  return zero.getExtValue() + (zero.isUnsigned() ? 0 : signBit);
}

Int8Microkernel::Int8Microkernel(const GemmInstruction &instruction, int64_t lanes,
                                 IntegerAttr zeroPoint)
    : BroadcastMicrokernel(instruction, lanes), isUnsigned(zeroPoint.getAPSInt().isUnsigned()),
      zeroPoint(zeroPoint.getAPSInt().getExtValue()) {
  if (instruction.lhs == (isUnsigned ? Element::I8 : Element::U8))
    shift = isUnsigned ? -signBit : signBit;
}

VectorType Int8Microkernel::groupsType(Builder &b) const {
  return VectorType::get({lanes, group()}, b.ir().getIntegerType(32 / group()));
}

Val Int8Microkernel::loadGroups(const Pointer &from, bool splat, bool extendsByZeros) const {
  return from.loadGroups(groupsType(from.builder()), splat, extendsByZeros);
}

/// For `vpmaddwd`. A row's multiplications all come before its additions, which would otherwise
/// more often occupy the units that multiply.
static Val addInt16Madd(Val factor, Val weights, Val accumulator) {
  Builder &b = accumulator.builder();
  Val products;
  {
    OpBuilder::InsertionGuard guard(b.ir());
    Operation *latest = nullptr;
    for (Operation *user : factor.get().getUsers())
      latest = !latest || latest->isBeforeInBlock(user) ? user : latest;
    if (latest)
      b.ir().setInsertionPointAfter(latest);
    Value zero = accumulator.like(0).get();
    products = b.create<kernel::DotOp>(accumulator.type(), factor.get(), weights.get(), zero,
                                       IntegerAttr());
  }
  return accumulator + products;
}

Val Int8Microkernel::multiplyAdd(Val factor, std::optional<int64_t> lane, Val weights,
                                 Val accumulator) const {
  if (group() == 2)
    return addInt16Madd(factor, weights, accumulator);
  Builder &b = accumulator.builder();
  return b.create<kernel::DotOp>(accumulator.type(), factor.get(), weights.get(), accumulator.get(),
                                 lane ? b.ir().getI64IntegerAttr(*lane) : IntegerAttr(),
                                 /*is_unsigned=*/instruction.lhs == Element::U8, hasSmallPairs());
}

Pointer Int8Microkernel::stagingArea(KernelBuilder &k, int64_t count) const {
  return k.scratch("staged", groupsType(k).getElementType(), count + lanes * group());
}

void Int8Microkernel::stage(KernelBuilder &k, const Pointer &to, const Pointer &from,
                            const Index &count, int64_t stride) const {
  int64_t width = lanes * group();
  auto shifted = [&](Val staged) { return shift == 0 ? staged : staged ^ -signBit; };
  auto stageVector = [&](const Index &at) {
    (to + at).storeGroups(shifted(loadGroups(from + at, /*splat=*/false, isUnsigned)));
  };
  auto stageElement = [&](const Index &at) {
    Val element = (from + at * stride).load().asUnsigned(isUnsigned);
    (to + at).store(shifted(convert(element, to.elementType())));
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
    // The last vector overlaps the one before, so as to read nothing beyond the input.
    if ((count % width).asConstant() != 0)
      stageVector(count - width);
  };
  k.when(stride == 1 ? k.less(width - 1, count) : k.boolean(false), byVectors, byElements);
}

void Int8Microkernel::pad(KernelBuilder &k, const Pointer &to, const Index &count) const {
  k.loop({"vector", 0, count, lanes * group()},
         [&](const Index &at) { (to + at).storeGroups(k.integer(stagedZero(), groupsType(k))); });
}

void Int8Microkernel::stageSlab(KernelBuilder &k, const Pointer &slab, Value input,
                                ArrayRef<int64_t> sizes, int64_t channels,
                                const SlabPlacement &placement) const {
  const Indices &origin = placement.origin;
  Shape strides = stridesOf(input);
  size_t along = sizes.size();
  const Index &length = placement.sizes.back();
  Index begin = k.min(k.max(0, origin[along] * -1), length);
  Index end = k.max(k.min(length, placement.inputSizes.back() - origin[along]), begin);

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
  k.loopNest(
      "y", ArrayRef<Index>(placement.sizes).drop_back(), {},
      [&](const Indices &within, const Vals &) {
        Indices start(origin);
        Val inside = k.boolean(true);
        for (auto [dim, index] : llvm::enumerate(within)) {
          start[dim + 1] += index;
          inside = inside & k.inRange(start[dim + 1], placement.inputSizes[dim]);
        }
        Pointer line = slab + linearize(within, sizes.drop_back()) * (sizes.back() * channels);
        k.when(inside, [&] { stageLine(line, start); }, [&] { pad(k, line, length * channels); });
        return Vals();
      });
}

} // namespace castnn::cpu

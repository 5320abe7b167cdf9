#include "targets/cpu/generate/gemm/Extensions.h"

#include "targets/cpu/generate/gemm/Fp16Microkernel.h"
#include "targets/cpu/generate/gemm/MatrixMicrokernel.h"
#include "targets/cpu/generate/gemm/RelaxedDotMicrokernel.h"

using namespace mlir;

namespace castnn::cpu {

Val cpuHas(Builder &b, const GemmInstruction &extension) {
  return b.create<kernel::HasFeatureOp>(b.ir().getI1Type(), extension.feature);
}

Val callIntrinsic(StringRef name, Type result, const Vals &arguments, std::optional<int64_t> lane) {
  Builder &b = arguments.front().builder();
  return b.create<kernel::IntrinsicOp>(result, name, valuesOf(arguments),
                                       lane ? b.ir().getI64IntegerAttr(*lane) : IntegerAttr());
}

namespace {

/// The loads of `base`, with another multiply-add.
class SubstitutedMicrokernel : public BroadcastMicrokernel {
public:
  SubstitutedMicrokernel(const BroadcastMicrokernel &base, const GemmInstruction &extension)
      : BroadcastMicrokernel(extension, base.lanes), base(base) {}

  int64_t packedGroup() const override { return base.packedGroup(); }
  Val loadWeights(const Pointer &from) const override { return base.loadWeights(from); }
  Val loadFactor(const Pointer &from) const override { return base.loadFactor(from); }
  Val multiplyAdd(Val factor, std::optional<int64_t>, Val weights, Val accumulator) const override {
    return callIntrinsic(instruction.name, accumulator.type(), {factor, weights, accumulator});
  }

private:
  const BroadcastMicrokernel &base;
};

/// Each tile chooses, so both instructions share the code of the epilogue.
class EitherMicrokernel : public Microkernel {
public:
  EitherMicrokernel(const BroadcastMicrokernel &base, const GemmInstruction &extension)
      : Microkernel(base), base(base), extended(base, extension) {}

  int64_t packedGroup() const override { return base.packedGroup(); }
  Vals accumulate(KernelBuilder &k, const InstructionSet &isa, const MicroTile &tile,
                  const Vals &accumulators) const override {
    return k.branch(
        cpuHas(k, extended.instruction),
        [&] { return extended.accumulate(k, isa, tile, accumulators); },
        [&] { return base.accumulate(k, isa, tile, accumulators); });
  }

private:
  const BroadcastMicrokernel &base;
  SubstitutedMicrokernel extended;
};

} // namespace

std::unique_ptr<Microkernel> withExtension(const BroadcastMicrokernel &base,
                                           const GemmInstruction &extension) {
  return std::make_unique<EitherMicrokernel>(base, extension);
}

void multiplyBlocksWithExtension(KernelBuilder &k, const InstructionSet &isa,
                                 const GemmSchedule &schedule, const GemmTask &task,
                                 const GemmOperands &operands) {
  const GemmInstruction &extension = *schedule.extension;
  GemmSchedule plain = schedule;
  plain.extension.reset();
  GemmOperands extended = operands;
  std::unique_ptr<Microkernel> microkernel;
  if (extension.takesIntegers() && extension.rows == 1) {
    const auto &base = static_cast<const BroadcastMicrokernel &>(*operands.microkernel);
    microkernel = extension.depth == base.group() ? withExtension(base, extension)
                                                  : relaxedDotMicrokernel(base, extension);
    extended.microkernel = microkernel.get();
    return multiplyBlocks(k, isa, plain, task, extended);
  }

  auto without = [&] { multiplyBlocks(k, isa, plain, task, operands); };
  if (!extension.takesIntegers()) {
    extended.panels = operands.halfPanels;
    extended.compressed.reset();
  }
  auto with = [&] {
    if (extension.rows > 1)
      return multiplyBlocksOfMatrices(k, isa, schedule, task, extended);
    microkernel = fp16Microkernel(extension, isa);
    extended.microkernel = microkernel.get();
    multiplyBlocks(k, isa, plain, task, extended);
  };
  // Selection cannot know the strides that memory planning gives the left operand.
  const DepthLoop &run = operands.depth.back();
  int64_t steps = extension.depth / schedule.instruction.depth;
  if (!extended.panels || run.stride != schedule.instruction.depth || run.extent % steps != 0)
    return without();
  k.when(cpuHas(k, extension), with, without);
}

} // namespace castnn::cpu

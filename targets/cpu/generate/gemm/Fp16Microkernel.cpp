#include "targets/cpu/generate/gemm/Fp16Microkernel.h"

#include "targets/cpu/generate/gemm/Extensions.h"

using namespace mlir;

namespace castnn::cpu {
namespace {

class RoundingMicrokernel : public BroadcastMicrokernel {
public:
  using BroadcastMicrokernel::BroadcastMicrokernel;

  Val loadFactor(const Pointer &from) const override { return rounded(from.load()); }
  Val loadFactors(const Pointer &from) const override {
    return rounded(from.loadVector(Lanes::full(lanes)));
  }
  Val multiplyAdd(Val factor, std::optional<int64_t> lane, Val weights,
                  Val accumulator) const override {
    return callIntrinsic(instruction.name, accumulator.type(), {factor, weights, accumulator},
                         lane.value_or(0));
  }

private:
  Val rounded(Val floats) const {
    return convert(broadcast(floats, lanes), floats.builder().ir().getF16Type());
  }
};

class WideningMicrokernel : public BroadcastMicrokernel {
public:
  using BroadcastMicrokernel::BroadcastMicrokernel;

  Val loadWeights(const Pointer &from) const override {
    return convert(from.loadVector(Lanes::full(lanes)), from.builder().f32());
  }
};

/// An activation beyond the range of fp16 makes all sums of its row infinite or NaN. Such a tile is
/// computed again in fp32.
class CheckedMicrokernel : public Microkernel {
public:
  CheckedMicrokernel(const GemmInstruction &instruction, const InstructionSet &isa)
      : Microkernel(instruction, isa.lanes), rounding(instruction, lanes),
        widening(isa.fp32(), lanes) {}

  Vals accumulate(KernelBuilder &k, const InstructionSet &isa, const MicroTile &tile,
                  const Vals &accumulators) const override {
    Vals sums = rounding.accumulate(k, isa, tile, accumulators);
    Val total = sums.front();
    for (int64_t number = tile.vectors; number < std::ssize(sums); number += tile.vectors)
      total = total + sums[number];
    Val probe = combineLanes(graph::Combiner::Sum, total);
    return k.branch(
        abs(probe) < probe.like(INFINITY), [&] { return sums; },
        [&] { return widening.accumulate(k, isa, tile, accumulators); });
  }

private:
  RoundingMicrokernel rounding;
  WideningMicrokernel widening;
};

} // namespace

std::unique_ptr<Microkernel> fp16Microkernel(const GemmInstruction &instruction,
                                             const InstructionSet &isa) {
  return std::make_unique<CheckedMicrokernel>(instruction, isa);
}

} // namespace castnn::cpu

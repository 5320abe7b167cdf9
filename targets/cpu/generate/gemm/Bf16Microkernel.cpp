#include "targets/cpu/generate/gemm/Bf16Microkernel.h"

#include "targets/cpu/generate/gemm/BroadcastMicrokernel.h"

using namespace mlir;

namespace castnn::cpu {
namespace {

/// The panels are those of `CompressedMatrices`, with one column's pair in each 32-bit element.
class Bf16Microkernel : public BroadcastMicrokernel {
public:
  using BroadcastMicrokernel::BroadcastMicrokernel;

  Val loadWeights(const Pointer &from) const override { return loadPairs(from, /*splat=*/false); }
  Val loadFactor(const Pointer &from) const override { return loadPairs(from, /*splat=*/true); }
  Val multiplyAdd(Val factor, std::optional<int64_t>, Val weights, Val accumulator) const override {
    return accumulator.builder().create<kernel::DotOp>(
        accumulator.type(), factor.get(), weights.get(), accumulator.get(), IntegerAttr());
  }

private:
  Val loadPairs(const Pointer &from, bool splat) const {
    return from.loadGroups(VectorType::get({lanes, 2}, from.builder().ir().getBF16Type()), splat);
  }
};

} // namespace

std::unique_ptr<Microkernel> floatMicrokernel(const GemmInstruction &instruction, int64_t lanes) {
  if (instruction.lhs == Element::BF16)
    return std::make_unique<Bf16Microkernel>(instruction, lanes);
  return std::make_unique<BroadcastMicrokernel>(instruction, lanes);
}

} // namespace castnn::cpu

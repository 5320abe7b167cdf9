// The microkernel for instructions of one row, as in BLIS: each step broadcasts an element of every
// row, and multiplies it by the vectors of the panel, which is a rank-1 update of the accumulators.
#pragma once

#include "targets/cpu/generate/gemm/Microkernel.h"

namespace castnn::cpu {

/// This class computes in fp32. A subclass gives the loads and the multiply-add of another type.
class BroadcastMicrokernel : public Microkernel {
public:
  using Microkernel::Microkernel;

  Vals accumulate(KernelBuilder &k, const InstructionSet &isa, const MicroTile &tile,
                  const Vals &accumulators) const final;

  /// The weights of a vector of columns.
  virtual Val loadWeights(const Pointer &from) const { return from.loadVector(Lanes::full(lanes)); }
  /// One step of a row, in every lane.
  virtual Val loadFactor(const Pointer &from) const { return broadcast(from.load(), lanes); }
  /// A step of a row for each lane, for an instruction that multiplies by one lane.
  virtual Val loadFactors(const Pointer &from) const { return from.loadVector(Lanes::full(lanes)); }

  /// Whether the integers of the rows came from an unsigned type.
  virtual bool takesUnsigned() const { return false; }

  /// With `lane`, `factor` came from `loadFactors`.
  virtual Val multiplyAdd(Val factor, std::optional<int64_t> lane, Val weights,
                          Val accumulator) const;
};

/// Fetches the compressed weights that come a little after `steps` steps from `step` on.
void prefetchCodes(const MicroTile &tile, int64_t lanes, const Index &step, int64_t steps);

} // namespace castnn::cpu

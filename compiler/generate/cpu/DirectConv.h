// A direct or pointwise convolution: a product with no copy of the windows.
#pragma once

#include "compiler/generate/cpu/Contraction.h"
#include "compiler/generate/cpu/PackedOperand.h"
#include "compiler/generate/cpu/PaddedBox.h"
#include "compiler/select/DirectSchedule.h"

namespace castnn::cpu {

/// The loops over a window's taps and channels.
struct WindowLoops {
  /// `strides` are those of each spatial dimension and of the channels.
  WindowLoops(const ConvShape &shape, llvm::ArrayRef<int64_t> strides);

  /// The taps and the channel at one step of depth.
  Indices filterIndices(const Index &step) const;

  llvm::SmallVector<size_t> order;
  llvm::SmallVector<DepthLoop> loops;
};

/// Serves a kernel of its own, and a kernel that does other work too.
class DirectConv {
public:
  /// Packs the filter, and so comes before the kernel is begun.
  DirectConv(graph::ConvOp op, const DirectSchedule &schedule, const InstructionSet &isa,
             PlanBuilder &plan);

  /// Computes and stores the part of the result that one task of the schedule has.
  void emit(KernelBuilder &k, const ContractionTask &task);

private:
  graph::ConvOp op;
  const InstructionSet &isa;
  ConvShape shape;
  DirectSchedule schedule;
  std::optional<PaddedBox> box;
  WindowLoops window;
  PackedOperand filter;
};

} // namespace castnn::cpu

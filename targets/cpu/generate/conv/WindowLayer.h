// A pool, or a convolution of any `WindowKind`, line by line.
#pragma once

#include "targets/cpu/generate/conv/SlidingWindow.h"
#include "targets/cpu/generate/gemm/PackedOperand.h"

namespace castnn::cpu {

/// `storeElements` for totals that were taken in floats, where the epilogue may want integers.
void storeFloatTotals(KernelBuilder &k, graph::ProducerOp op, llvm::ArrayRef<Index> indices,
                      Val totals, Lanes lanes);

/// Serves a kernel of its own, and a kernel that does other work too.
class WindowLayer {
public:
  /// Packs the filter, and so comes before the kernel is begun.
  WindowLayer(graph::ProducerOp op, const WindowSchedule &schedule, const InstructionSet &isa,
              PlanBuilder &plan);

  /// Computes and stores one line, which the image and all spatial indices but the last name.
  void emitLine(KernelBuilder &k, llvm::ArrayRef<Index> line, const ChannelBlock &block);

private:
  graph::ProducerOp op;
  const InstructionSet &isa;
  ConvShape shape;
  WindowSchedule schedule;
  std::optional<PackedOperand> filter;
};

} // namespace castnn::cpu

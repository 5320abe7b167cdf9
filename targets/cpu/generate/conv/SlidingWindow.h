// Slides a window along one line of the output; `WindowKind` says what the lanes are.
#pragma once

#include "targets/cpu/generate/Loops.h"
#include "targets/cpu/schedule/WindowSchedule.h"

namespace castnn::cpu {

/// Positions are spatial indices.
struct SlidingWindow {
  ConvShape shape;
  WindowSchedule schedule;
  ChannelBlock block;
  graph::Combiner combiner = graph::Combiner::Sum;
  llvm::function_ref<Pointer(llvm::ArrayRef<Index> position, const Index &channel)> input;
  /// For a convolution: a vector of weights at one tap, counted in row-major order, that starts at
  /// an output `channel` and a `member` of its group's input channels.
  llvm::function_ref<Pointer(const Index &tap, const Index &channel, const Index &member)> weights;
  llvm::function_ref<void(llvm::ArrayRef<Index> position, const Index &channel, Val, Lanes)> finish;
  bool finishIsHeavy = false;
  /// If set, the input holds int8 or uint8, which are combined as floats once the zero point is
  /// subtracted.
  mlir::IntegerAttr zeroPoint;
};

/// `line` has all the output's spatial indices but the last.
void emitWindowLine(KernelBuilder &k, const InstructionSet &isa, const SlidingWindow &window,
                    llvm::ArrayRef<Index> line);

} // namespace castnn::cpu

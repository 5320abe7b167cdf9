// Slides a window along one line of the output, each channel by itself.
#pragma once

#include "compiler/generate/cpu/Loops.h"
#include "compiler/select/WindowSchedule.h"

namespace castnn::cpu {

/// Positions are spatial indices; channels count from 0 to `channels`.
struct SlidingWindow {
  ConvShape shape;
  int64_t channels = 0;
  graph::Combiner combiner = graph::Combiner::Sum;
  llvm::function_ref<Pointer(llvm::ArrayRef<Index> position, const Index &channel)> input;
  /// For a convolution: the weights of a vector of channels at one tap, counted in row-major order.
  llvm::function_ref<Pointer(const Index &tap, const Index &channel)> weights;
  llvm::function_ref<void(llvm::ArrayRef<Index> position, const Index &channel, Val, Lanes)> finish;
  bool finishIsHeavy = false;
};

/// `line` has all the output's spatial indices but the last.
void emitWindowLine(KernelBuilder &k, const InstructionSet &isa, const SlidingWindow &window,
                    llvm::ArrayRef<Index> line);

} // namespace castnn::cpu

// Cuts the keys of an attention into parts, one for each work-group, and joins their results.
#pragma once

#include "compiler/shapes/AttentionShape.h"
#include "targets/opencl/generate/AttentionHead.h"

namespace castnn::opencl {

/// Some columns of a query's result over some of its keys, not yet divided by the total.
struct Partial {
  Softmax softmax;
  Val sums;
};

/// Memory for partial results, with a *slot* for each query and each share of its keys.
struct PartialResults {
  void store(const Index &slot, const Index &column, const Partial &partial, Lanes lanes) const;
  /// Joins `count` neighbouring slots.
  Partial join(Head head, const Index &first, const Index &count, const Index &column,
               Lanes lanes) const;

  Pointer softmaxes, sums;
  int64_t width = 0;
};

class KeyParts {
public:
  /// A run has a part for each `partKeys` keys, and at most `mostParts`.
  KeyParts(PlanBuilder &plan, graph::AttentionOp op, int64_t partKeys, int64_t mostParts);

  /// One axis that numbers a run's parts.
  Box box() const { return Box(parts.max(), parts); }
  KeyRange partOf(KernelBuilder &k, const KeyRange &all, const Index &part) const;
  /// In a run with one part, this finishes the result.
  void write(const Head &head, const Index &query, const Index &part, const Index &column,
             const Partial &partial, Lanes lanes) const;

  /// The same for four columns, which may lie outside the result in whole or in part.
  void writeFour(const Head &head, const Index &query, const Index &part, const Index &column,
                 const Partial &partial) const;

  using Launcher = std::function<void(KernelBuilder &)>;
  /// Adds the kernels that `launchers` build, the best first; for lesser devices, one in which a
  /// work-item takes a part alone; and the kernel that joins the parts.
  void addKernels(PlanBuilder &plan, llvm::ArrayRef<Launcher> launchers);

private:
  Index firstSlotOf(const Head &head, const Index &query) const;
  void bindWorkspace(KernelBuilder &k);

  graph::AttentionOp op;
  AttentionShape shape;
  SizeExpr parts;
  OpBuffer softmaxes, sums;
  /// Those two, in the kernel that is being built.
  PartialResults workspace;
};

} // namespace castnn::opencl

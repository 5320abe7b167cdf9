// Shallow trees, as boosting grows them, with a row in each lane. Each tree is padded to a complete
// one, and every node chooses between the values of its two subtrees. That is far more comparisons
// than a walk makes, but none waits for another, and none needs a gather.
#pragma once

#include "dialects/graph/TreeOps.h"
#include "targets/cpu/generate/Loops.h"

namespace castnn::cpu {

class CompleteTrees {
public:
  /// Nothing unless this clearly beats the `walkCycles` of a row.
  static std::optional<CompleteTrees> ifFaster(graph::TreesOp op, const InstructionSet &isa,
                                               double walkCycles);

  int64_t blockRows() const { return vectors * lanes; }
  double cyclesPerRow();

  /// Computes the first `blocks` blocks of `rows`, of which the last may be partly filled.
  void emit(KernelBuilder &k, const Span &rows, const Index &blocks);

private:
  CompleteTrees(graph::TreesOp op, const InstructionSet &isa);

  bool pack();
  void transposeKeys(KernelBuilder &k, const Index &first, const Index &count,
                     const Pointer &transposed);
  Vals subtree(const Pointer &treeTests, const Pointer &treeLeaves, const Pointer &transposed,
               int64_t node);

  graph::TreesOp op;
  int64_t lanes;
  int64_t vectors;
  int64_t leafCount;
  /// For each tree, in the order of a binary heap that starts at 1: where each node's keys are, and
  /// its threshold. Then the weights of the leaves.
  HostTensor tests;
  HostTensor leaves;
};

} // namespace castnn::cpu

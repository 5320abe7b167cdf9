// Decision trees as a model describes them, in either of ONNX's two encodings.
#pragma once

#include "compiler/import/ml/Parameters.h"

namespace castnn::onnx {

struct Forest {
  /// The tests are in the order of TreeEnsemble's numbers.
  enum class Mode : uint8_t { AtMost, Below, AtLeast, Above, Equal, NotEqual, Member, Leaf };

  struct Vote {
    int64_t target;
    double weight;
  };

  struct TreeNode {
    Mode mode = Mode::Leaf;
    bool missingIsTrue = false;
    int64_t feature = 0;
    /// The threshold, or the members of the set.
    llvm::SmallVector<double, 1> values;
    /// Positions among `nodes`. Several nodes may lead to one.
    int64_t ifTrue = 0;
    int64_t ifFalse = 0;
    llvm::SmallVector<Vote, 1> votes;
  };

  /// Every vote of every node.
  void forEachVote(function_ref<void(const Vote &)> visit) const {
    for (const TreeNode &node : nodes)
      llvm::for_each(node.votes, visit);
  }

  std::vector<TreeNode> nodes;
  std::vector<int64_t> roots;
  int64_t targets = 0;
};

/// From TreeEnsembleClassifier or TreeEnsembleRegressor, which name their nodes by two ids. The
/// attributes of the leaves start with `prefix`.
Expected<Forest> readForestByIds(Node &node, StringRef prefix, int64_t targets);

/// From TreeEnsemble, which lists branches and leaves apart, and names them by position.
Expected<Forest> readForestByPositions(Node &node, int64_t targets);

} // namespace castnn::onnx

// Finds the nodes that some values need, and an order to compute them in.
#pragma once

#include "compiler/import/onnx/Model.h"

#include <set>

namespace castnn::onnx {

struct Schedule {
  /// Each node's number in the graph. The graph's own order is kept where it is valid.
  std::vector<size_t> nodes;
  /// The names that are used but that no node of the graph gives.
  std::set<llvm::StringRef> sources;
};

/// Fails for a cycle, and for a name that two nodes give.
llvm::Expected<Schedule> schedule(const Graph &graph, llvm::ArrayRef<std::string> outputs);

std::vector<std::string> namesOf(llvm::ArrayRef<ValueInfo> values);
/// A node's name, or one made of its operator and number if it has none.
std::string nodeName(const Graph &graph, size_t number);
/// Such as "node 'stem' (Conv)".
std::string describeNode(const GraphNode &node, llvm::StringRef name);

} // namespace castnn::onnx

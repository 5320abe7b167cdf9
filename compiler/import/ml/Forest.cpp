#include "compiler/import/ml/Forest.h"

#include <map>

namespace castnn::onnx {
namespace {

using Mode = Forest::Mode;

Expected<ArrayRef<int64_t>> integersOf(Node &node, const llvm::Twine &name, size_t count) {
  ArrayRef<int64_t> values = node.integers(name.str());
  TRY(expectCount(name.str(), values.size(), static_cast<int64_t>(count)));
  return values;
}

Expected<int64_t> positionIn(const llvm::Twine &name, int64_t position, size_t count) {
  if (position < 0 || std::cmp_greater_equal(position, count))
    return makeError("'{0}' has the value {1}, but must be at least 0 and below {2}", name.str(),
                     position, count);
  return position;
}

/// A node for each of `thresholds`, with what both encodings say of it alike.
Expected<Forest> startForest(Node &node, ArrayRef<double> thresholds, int64_t targets) {
  Forest forest{.nodes = std::vector<Forest::TreeNode>(thresholds.size()), .targets = targets};
  ArrayRef<int64_t> features = TRY(integersOf(node, "nodes_featureids", thresholds.size()));
  ArrayRef<int64_t> tracksTrue = node.integers("nodes_missing_value_tracks_true");
  if (!tracksTrue.empty())
    TRY(integersOf(node, "nodes_missing_value_tracks_true", thresholds.size()));
  for (auto [number, own] : llvm::enumerate(forest.nodes)) {
    own.feature = features[number];
    own.values = {thresholds[number]};
    own.missingIsTrue = !tracksTrue.empty() && tracksTrue[number] != 0;
  }
  return forest;
}

Expected<Mode> modeNamed(StringRef name) {
  static constexpr StringRef tests[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                        "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  if (const auto *found = llvm::find(tests, name); found != std::end(tests))
    return static_cast<Mode>(found - tests);
  if (name == "LEAF")
    return Mode::Leaf;
  return makeError("'nodes_modes' has the unknown mode \"{0}\"", name);
}

/// Finds a node's position by its ids.
class NodeIds {
public:
  static Expected<NodeIds> of(ArrayRef<int64_t> trees, ArrayRef<int64_t> nodes) {
    NodeIds ids;
    for (auto [position, tree, node] : llvm::enumerate(trees, nodes))
      ids.sorted.emplace_back(std::pair(tree, node), position);
    llvm::sort(ids.sorted);
    auto twin = std::ranges::adjacent_find(ids.sorted, {}, &Entry::first);
    if (twin != ids.sorted.end())
      return makeError("tree {0} has two nodes {1}", twin->first.first, twin->first.second);
    return ids;
  }

  Expected<int64_t> find(int64_t tree, int64_t node) const {
    auto found = llvm::lower_bound(sorted, Entry({tree, node}, 0));
    if (found == sorted.end() || found->first != std::pair(tree, node))
      return makeError("tree {0} has no node {1}", tree, node);
    return found->second;
  }

private:
  using Entry = std::pair<std::pair<int64_t, int64_t>, int64_t>;
  std::vector<Entry> sorted;
};

/// The first node of each tree that is no other's child.
Error findRoots(Forest &forest, ArrayRef<int64_t> treeIds) {
  std::vector<bool> isChild(forest.nodes.size());
  for (const Forest::TreeNode &own : forest.nodes)
    if (own.mode != Mode::Leaf)
      isChild[own.ifTrue] = isChild[own.ifFalse] = true;
  std::map<int64_t, bool> hasRoot;
  for (auto [position, tree] : llvm::enumerate(treeIds))
    if (bool &found = hasRoot[tree]; !found && !isChild[position]) {
      found = true;
      forest.roots.push_back(static_cast<int64_t>(position));
    }
  for (auto [tree, found] : hasRoot)
    if (!found)
      return makeError("tree {0} has no root: its nodes form a cycle", tree);
  return Error::success();
}

/// Each set ends with a NaN.
Error readSets(Node &node, Forest &forest) {
  Reals members = TRY(elementsOf(node, "membership_values"));
  ArrayRef<double> rest = members;
  for (Forest::TreeNode &own : forest.nodes) {
    if (own.mode != Mode::Member)
      continue;
    if (rest.empty())
      return makeError("'membership_values' needs a set for each node that tests membership");
    ArrayRef<double> set = rest.take_until([](double value) { return std::isnan(value); });
    own.values.assign(set);
    rest = rest.drop_front(std::min(set.size() + 1, rest.size()));
  }
  return Error::success();
}

} // namespace

Expected<Forest> readForestByIds(Node &node, StringRef prefix, int64_t targets) {
  ArrayRef<std::string> modes = node.texts("nodes_modes");
  size_t count = modes.size();
  Forest forest =
      TRY(startForest(node, TRY(realsOf(node, "nodes_values", std::ssize(modes))), targets));
  ArrayRef<int64_t> trees = TRY(integersOf(node, "nodes_treeids", count));
  NodeIds ids = TRY(NodeIds::of(trees, TRY(integersOf(node, "nodes_nodeids", count))));
  for (auto [own, mode, tree, ifTrue, ifFalse] : llvm::zip_equal(
           forest.nodes, modes, trees, TRY(integersOf(node, "nodes_truenodeids", count)),
           TRY(integersOf(node, "nodes_falsenodeids", count)))) {
    own.mode = TRY(modeNamed(mode));
    if (own.mode == Mode::Leaf)
      continue;
    own.ifTrue = TRY(ids.find(tree, ifTrue));
    own.ifFalse = TRY(ids.find(tree, ifFalse));
  }
  TRY(findRoots(forest, trees));

  Reals weights = TRY(realsOf(node, (prefix + "weights").str()));
  auto ofVotes = [&](StringRef name) { return integersOf(node, prefix + name, weights.size()); };
  for (auto [weight, tree, leaf, target] : llvm::zip_equal(
           weights, TRY(ofVotes("treeids")), TRY(ofVotes("nodeids")), TRY(ofVotes("ids")))) {
    TRY(positionIn(prefix + "ids", target, targets));
    // Some exporters give weights to branches too, which nothing reads.
    if (Forest::TreeNode &own = forest.nodes[TRY(ids.find(tree, leaf))]; own.mode == Mode::Leaf)
      own.votes.push_back({target, weight});
  }
  return forest;
}

Expected<Forest> readForestByPositions(Node &node, int64_t targets) {
  Forest forest = TRY(startForest(node, TRY(elementsOf(node, "nodes_splits")), targets));
  size_t branches = forest.nodes.size();
  Reals modes = TRY(elementsOf(node, "nodes_modes"));
  TRY(expectCount("nodes_modes", modes.size(), std::ssize(forest.nodes)));
  for (auto [own, mode] : llvm::zip_equal(forest.nodes, modes)) {
    if (!(mode >= 0 && mode <= static_cast<int>(Mode::Member)))
      return makeError("'nodes_modes' has the unknown mode {0:f0}", mode);
    own.mode = static_cast<Mode>(mode);
  }
  TRY(readSets(node, forest));

  Reals weights = TRY(elementsOf(node, "leaf_weights"));
  for (auto [side, child] : {std::pair("nodes_true", &Forest::TreeNode::ifTrue),
                             std::pair("nodes_false", &Forest::TreeNode::ifFalse)}) {
    std::string name = std::string(side) + "nodeids";
    for (auto [own, position, isLeaf] :
         llvm::zip_equal(forest.nodes, TRY(integersOf(node, name, branches)),
                         TRY(integersOf(node, llvm::Twine(side) + "leafs", branches))))
      own.*child = TRY(positionIn(name, position, isLeaf ? weights.size() : branches)) +
                   (isLeaf ? std::ssize(forest.nodes) : 0);
  }
  for (auto [weight, target] :
       llvm::zip_equal(weights, TRY(integersOf(node, "leaf_targetids", weights.size()))))
    forest.nodes.push_back(
        {.votes = {{TRY(positionIn("leaf_targetids", target, targets)), weight}}});
  for (int64_t root : node.integers("tree_roots"))
    forest.roots.push_back(TRY(positionIn("tree_roots", root, branches)));
  return forest;
}

} // namespace castnn::onnx

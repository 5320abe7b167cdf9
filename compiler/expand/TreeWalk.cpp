#include "compiler/expand/TreeWalk.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

constexpr int64_t thresholdField = 0;
constexpr int64_t linkField = 1;

/// Trees up to this depth are nearly full, so walks take all their steps without asking.
constexpr int64_t mostBlindSteps = 6;
/// In deeper ones, they ask this often whether all have reached their leaves.
constexpr int64_t stepsPerCheck = 2;

static Val asIndex(Val word) {
  return convert(word.asUnsigned(), word.builder().ir().getIndexType());
}

Val TreeWalk::root(const Index &group, const Index &tree) {
  return asIndex(read(op.getRoots(), {group, tree}));
}

Val TreeWalk::field(Val node, int64_t number) {
  return read(op.getNodes(), {b.bind(node, 0, shapeOf(op.getNodes())[0] - 1), number}).asUnsigned();
}

Val TreeWalk::step(Row row, Val node) {
  Val link = field(node, linkField);
  Val column = asIndex(link & ((uint64_t{1} << op.getColumnBits()) - 1));
  Val key = row(b.bind(column, 0, shapeOf(op.getKeys())[1] - 1));
  // In this order, GCC makes the step a `cmp` and an `adc`.
  Val moved = node + asIndex(field(node, thresholdField) < key);
  return moved + asIndex(link >> op.getColumnBits());
}

Vals TreeWalk::descend(Row row, Vals nodes) {
  auto advance = [&](const Vals &from) {
    return llvm::map_to_vector<4>(from, [&](Val node) { return step(row, node); });
  };
  int64_t depth = op.getDepth();
  nodes = b.loop({"level", 0, std::min(depth, mostBlindSteps)}, nodes,
                 [&](const Index &, const Vals &from) { return advance(from); });
  if (depth <= mostBlindSteps)
    return nodes;
  auto anyIsBranch = [&](const Vals &reached) {
    Val links = field(reached.front(), linkField);
    for (Val node : llvm::drop_begin(reached))
      links = links | field(node, linkField);
    return links != 0;
  };
  return b.whileLoop(nodes, anyIsBranch, [&](Vals reached) {
    for (int64_t count = 0; count < stepsPerCheck; ++count)
      reached = advance(reached);
    return reached;
  });
}

Index TreeWalk::weightsOf(Val leaf) {
  return b.bind(asIndex(field(leaf, thresholdField)), 0, shapeOf(op.getWeights())[0] - 1);
}

static Index weightsReached(ElementBuilder &b, TreesOp op, const Index &group, const Index &tree) {
  TreeWalk walk(b, op, [&](Value tensor, ArrayRef<Index> at) { return b.read(tensor, at); });
  auto key = [&](const Index &column) { return b.read(op.getKeys(), {b.index(0), column}); };
  return walk.weightsOf(walk.descend(key, {walk.root(group, tree)})[0]);
}

Value expandTrees(GraphBuilder &graph, TreesOp op, Epilogue finish) {
  // A work-item for each row and tree fills a GPU, but all their leaves must then be stored.
  constexpr int64_t mostStoredLeaves = 1 << 24;
  const Shape walks = {shapeOf(op)[0], op.getGroupCount(), op.getTreesPerGroup()};
  Value stored;
  if (product(walks) <= mostStoredLeaves)
    stored = graph.map(walks, [&](ElementBuilder &b) {
      return convert(b.value(weightsReached(b, op, b.index(1), b.index(2))), b.ir().getI32Type());
    });

  // A reduction would be free to change the order.
  return graph.map(shapeOf(op), [&](ElementBuilder &b) {
    Index group = b.index(1) / op.getLeafWidth();
    auto addTree = [&](const Index &tree, const Vals &total) {
      Index leaf = stored ? b.bind(asIndex(b.read(stored, {b.index(0), group, tree})), 0,
                                   shapeOf(op.getWeights())[0] - 1)
                          : weightsReached(b, op, group, tree);
      Val weight = b.read(op.getWeights(), {leaf, b.index(1) % op.getLeafWidth()});
      return Vals{combine(op.getCombiner(), total[0], weight)};
    };
    Val start = identityOf(b, op.getCombiner(), op.getEpilogue().getArgument(0).getType());
    return finish(b, b.loop({"tree", 0, op.getTreesPerGroup()}, {start}, addTree)[0]);
  });
}

} // namespace castnn

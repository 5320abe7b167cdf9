#include "compiler/import/ml/PackForest.h"

#include "compiler/import/ml/Splits.h"
#include "dialects/graph/TreeOps.h"

#include "llvm/ADT/StringMap.h"

namespace castnn::onnx {
namespace {

using graph::Combiner;

constexpr int64_t mostTableElements = int64_t{1} << 28;

Error checkTableSize(size_t rows, int64_t columns) {
  if (static_cast<int64_t>(rows) * columns > mostTableElements)
    return makeError("its trees need a table of more than {0} numbers, which is the limit",
                     mostTableElements);
  return Error::success();
}

/// Lays out each tree level by level, with the two children of a split side by side. A split with
/// several parents is repeated under each, and its children come after the last of them.
struct Layout {
  static Expected<Layout> of(ArrayRef<Splits::Split> splits, ArrayRef<int64_t> roots) {
    std::vector<int64_t> waiting(splits.size());
    for (int64_t root : roots)
      ++waiting[root];
    for (const Splits::Split &split : splits)
      for (int64_t child : split.children)
        waiting[child] += split.isLeaf() ? 0 : 1;

    Layout layout{.firstChildOf = std::vector<int64_t>(splits.size())};
    std::vector<int64_t> levels(splits.size());
    auto place = [&](int64_t split, int64_t level) {
      layout.slots.push_back(split);
      levels[split] = std::max(levels[split], level);
      layout.depth = std::max(layout.depth, level);
      if (--waiting[split] == 0)
        layout.parentsFirst.push_back(split);
    };
    size_t next = 0;
    for (int64_t root : roots) {
      layout.rootSlots.push_back(std::ssize(layout.slots));
      for (place(root, 0); next < layout.parentsFirst.size(); ++next) {
        int64_t parent = layout.parentsFirst[next];
        layout.firstChildOf[parent] = std::ssize(layout.slots);
        if (!splits[parent].isLeaf())
          for (int64_t child : splits[parent].children)
            place(child, levels[parent] + 1);
      }
    }
    if (llvm::any_of(waiting, [](int64_t parents) { return parents > 0; }))
      return makeError("the nodes of a tree form a cycle");
    return layout;
  }

  /// The split that each of the op's nodes holds.
  std::vector<int64_t> slots;
  std::vector<int64_t> rootSlots;
  std::vector<int64_t> firstChildOf;
  std::vector<int64_t> parentsFirst;
  int64_t depth = 0;
};

class Packer {
public:
  Packer(const Forest &forest, const Splits &splits, Layout layout, Combiner combiner)
      : forest(forest), splits(splits), layout(std::move(layout)), combiner(combiner) {}

  Expected<Tensor> build(Node &node, const Tensor &rows) {
    Tensor roots = TRY(groupRoots(node));
    chooseLinks(rows.dtype);
    Tensor nodes = TRY(packNodes(node));
    Tensor keys = TRY(keysOf(node, rows, splits.columns, word));
    Tensor table = node.floatConstant(rows.dtype, {std::ssize(weights) / width, width}, weights);
    const Sizes sizes = {rows.size(0), forest.targets};
    if (rows.dim(0) == 0)
      return node.fill(rows.dtype, sizes, 0);
    auto op = graph::TreesOp::create(
        node.ir(), node.location(), mlir::RankedTensorType::get(sizes.bounds(), rows.elementType()),
        combiner, keys.value, nodes.value, roots.value, table.value, columnBits, layout.depth);
    mlir::Value argument =
        op.getEpilogue().emplaceBlock().addArgument(rows.elementType(), node.location());
    ElementBuilder b(op.getEpilogue(), node.location());
    Val total = b.wrap(argument);
    b.yield(combiner == Combiner::Sum ? total : select(total == noVote(), total.like(0), total));
    return Tensor{op, rows.dtype}.withSizes(sizes);
  }

private:
  double noVote() const {
    return combiner == Combiner::Sum ? 0 : combiner == Combiner::Min ? HUGE_VAL : -HUGE_VAL;
  }

  /// The one target of each tree, as boosting has them; nothing if a tree has several.
  std::optional<Shape> targetsOfTrees() const {
    constexpr int64_t none = -1;
    std::vector<int64_t> targetOf(splits.splits.size(), none);
    for (int64_t position : llvm::reverse(layout.parentsFirst)) {
      const Splits::Split &split = splits.splits[position];
      Shape found;
      if (split.isLeaf())
        for (const Forest::Vote &vote : forest.nodes[position].votes)
          found.push_back(vote.target);
      else
        found = {targetOf[split.children[0]], targetOf[split.children[1]]};
      llvm::erase(found, none);
      if (!llvm::all_equal(found))
        return std::nullopt;
      targetOf[position] = found.empty() ? none : found.front();
    }
    return Shape(llvm::map_range(
        forest.roots, [&](int64_t root) { return std::max<int64_t>(targetOf[root], 0); }));
  }

  /// Shorter groups are filled with a leaf that has no vote, which is the last node.
  Expected<Tensor> groupRoots(Node &node) {
    std::optional<Shape> targets = targetsOfTrees();
    width = targets ? 1 : forest.targets;
    std::vector<std::vector<int64_t>> groups(forest.targets / width);
    size_t longest = 1;
    for (auto [tree, slot] : llvm::enumerate(layout.rootSlots)) {
      std::vector<int64_t> &group = groups[targets ? (*targets)[tree] : 0];
      group.push_back(slot);
      longest = std::max(longest, group.size());
    }
    TRY(checkTableSize(longest, std::ssize(groups)));
    Shape roots;
    for (const std::vector<int64_t> &group : groups) {
      llvm::append_range(roots, group);
      roots.append(longest - group.size(), std::ssize(layout.slots));
    }
    return node.integerConstant(DType::Int32, {std::ssize(groups), static_cast<int64_t>(longest)},
                                roots);
  }

  uint64_t distanceToChildren(size_t slot) const {
    int64_t split = layout.slots[slot];
    return splits.splits[split].isLeaf() ? 0 : layout.firstChildOf[split] - slot;
  }

  /// A link of two halves is the quickest to take apart.
  void chooseLinks(DType features) {
    uint64_t farthest = 0;
    for (size_t slot = 0; slot < layout.slots.size(); ++slot)
      farthest = std::max(farthest, distanceToChildren(slot));
    int64_t distanceBits = llvm::bit_width(farthest);
    int64_t leastBits = llvm::bit_width(splits.columns.size());
    bool isNarrow = features == DType::Float && leastBits + distanceBits <= 32;
    word = isNarrow ? DType::UInt32 : DType::UInt64;
    columnBits = std::clamp(bitsOf(word) / 2, leastBits, bitsOf(word) - distanceBits);
  }

  /// Leaves with equal votes share a row of the weights.
  Expected<int64_t> rowOf(ArrayRef<Forest::Vote> votes) {
    Reals row(width, noVote());
    for (const Forest::Vote &vote : votes) {
      double &weight = row[vote.target % width];
      weight = combiner == Combiner::Sum   ? weight + vote.weight
               : combiner == Combiner::Min ? std::min(weight, vote.weight)
                                           : std::max(weight, vote.weight);
    }
    auto [known, isNew] = rowNumbers.try_emplace(
        StringRef(reinterpret_cast<const char *>(row.data()), row.size_in_bytes()),
        rowNumbers.size());
    if (isNew)
      weights.append(row);
    TRY(checkTableSize(rowNumbers.size(), width));
    return known->second;
  }

  Expected<Tensor> packNodes(Node &node) {
    Shape words;
    for (auto [slot, position] : llvm::enumerate(layout.slots)) {
      const Splits::Split &split = splits.splits[position];
      words.push_back(split.isLeaf() ? TRY(rowOf(forest.nodes[position].votes))
                                     : static_cast<int64_t>(split.threshold));
      words.push_back(static_cast<int64_t>(distanceToChildren(slot) << columnBits) | split.column);
    }
    words.append({TRY(rowOf({})), 0});
    return node.integerConstant(word, {std::ssize(words) / 2, 2}, words);
  }

  const Forest &forest;
  const Splits &splits;
  Layout layout;
  Combiner combiner;
  /// The type of keys and nodes.
  DType word = DType::UInt32;
  int64_t columnBits = 0;
  /// Of a row of `weights`.
  int64_t width = 1;
  Reals weights;
  llvm::StringMap<int64_t> rowNumbers;
};

} // namespace

Expected<Tensor> combineVotes(Node &node, const Tensor &rows, const Forest &forest,
                              Combiner combiner) {
  TRY(checkShape({rows.dim(0), forest.targets}));
  Splits splits = splitsOf(forest, rows.dtype);
  Layout layout = TRY(Layout::of(splits.splits, forest.roots));
  return Packer(forest, splits, std::move(layout), combiner).build(node, rows);
}

} // namespace castnn::onnx

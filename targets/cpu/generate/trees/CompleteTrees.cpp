#include "targets/cpu/generate/trees/CompleteTrees.h"

#include "compiler/emit/GraphBuilder.h"
#include "compiler/evaluate/Evaluator.h"
#include "compiler/generate/ScalarRegion.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn::cpu {

constexpr int64_t mostDepth = 7;
/// Vectors compare signed integers, and this bit turns an unsigned order into that.
constexpr int32_t signBit = INT32_MIN;

CompleteTrees::CompleteTrees(TreesOp op, const InstructionSet &isa)
    : op(op), lanes(isa.lanes), vectors(isa.registers / 8), leafCount(1 << op.getDepth()) {}

std::optional<CompleteTrees> CompleteTrees::ifFaster(TreesOp op, const InstructionSet &isa,
                                                     double walkCycles) {
  // A target with fewer lanes may have no vectors at all.
  constexpr int64_t leastLanes = 8;
  constexpr double leastGain = 1.25;
  if (isa.lanes < leastLanes || op.getDepth() < 1 || op.getDepth() > mostDepth ||
      op.getLeafWidth() != 1 || !typeOf(op.getWeights()).getElementType().isF32() ||
      !typeOf(op.getKeys()).getElementType().isInteger(32) || keepsWeightsSmall(op))
    return std::nullopt;
  CompleteTrees trees(op, isa);
  int64_t rows = std::min(boxOf(op).size(0).max(), trees.blockRows());
  if (leastGain * trees.cyclesPerRow() * real(trees.blockRows()) > walkCycles * real(rows) ||
      shapeOf(op.getKeys())[1] * trees.blockRows() * floatBytes > isa.privateCacheBytes ||
      !trees.pack())
    return std::nullopt;
  return trees;
}

double CompleteTrees::cyclesPerRow() {
  constexpr double cyclesPerNode = 1;
  double nodes = real(typeOf(op.getRoots()).getNumElements() * leafCount);
  return nodes * cyclesPerNode / real(lanes) + real(shapeOf(op.getKeys())[1]);
}

/// False if the trees are not constants.
bool CompleteTrees::pack() {
  Evaluator evaluator;
  auto elementsOf = [&](Value tensor) {
    return llvm::expectedToOptional(evaluator.evaluate(tensor)).value_or(HostTensor());
  };
  const HostTensor nodes = elementsOf(op.getNodes());
  const HostTensor roots = elementsOf(op.getRoots());
  const HostTensor weights = elementsOf(op.getWeights());
  if (!nodes || !roots || !weights)
    return false;
  tests = HostTensor::zeros(nodes.type().clone({roots.size(), leafCount, 2}));
  leaves = HostTensor::zeros(weights.type().clone({roots.size(), leafCount}));

  ArrayRef<uint32_t> words = nodes.values<uint32_t>();
  uint32_t *test = tests.mutableValues<uint32_t>().data();
  float *leaf = leaves.mutableValues<float>().data();
  std::vector<size_t> heap(2 * leafCount);
  for (uint32_t root : roots.values<uint32_t>()) {
    heap[1] = root;
    for (int64_t place = 1; place < leafCount; ++place) {
      uint32_t link = words[2 * heap[place] + 1];
      test[2 * place] = (link & llvm::maskTrailingOnes<uint32_t>(op.getColumnBits())) * blockRows();
      test[2 * place + 1] = words[2 * heap[place]] ^ signBit;
      // An early leaf is both of its own children.
      heap[2 * place] = heap[place] + (link >> op.getColumnBits());
      heap[2 * place + 1] = heap[2 * place] + (link == 0 ? 0 : 1);
    }
    test += 2 * leafCount;
    for (size_t node : ArrayRef(heap).drop_front(leafCount))
      *leaf++ = weights.values<float>()[words[2 * node]];
  }
  return true;
}

/// Lanes past `count` repeat the last row.
void CompleteTrees::transposeKeys(KernelBuilder &k, const Index &first, const Index &count,
                                  const Pointer &transposed) {
  k.loop({"row", 0, blockRows()}, [&](const Index &row) {
    Pointer keys = k.at(op.getKeys(), {first + k.min(row, count - 1), 0}).pinned("keys");
    k.loop({"column", 0, shapeOf(op.getKeys())[1]}, [&](const Index &column) {
      (transposed + column * blockRows() + row).store((keys + column).load() ^ signBit);
    });
  });
}

Vals CompleteTrees::subtree(const Pointer &treeTests, const Pointer &treeLeaves,
                            const Pointer &transposed, int64_t node) {
  if (node >= leafCount)
    return Vals(vectors, broadcast((treeLeaves + (node - leafCount)).load(), lanes));
  Builder &b = transposed.builder();
  Vals values = subtree(treeTests, treeLeaves, transposed, 2 * node);
  Vals ifAbove = subtree(treeTests, treeLeaves, transposed, 2 * node + 1);
  Index start = b.bind(convert((treeTests + 2 * node).load(), b.ir().getIndexType()), 0,
                       (shapeOf(op.getKeys())[1] - 1) * blockRows());
  Val threshold = broadcast((treeTests + (2 * node + 1)).load(), lanes);
  for (int64_t vector = 0; vector < vectors; ++vector) {
    Val keys = (transposed + start + vector * lanes).loadVector(Lanes::full(lanes));
    values[vector] = select(threshold < keys, ifAbove[vector], values[vector]);
  }
  return values;
}

void CompleteTrees::emit(KernelBuilder &k, const Span &rows, const Index &blocks) {
  Pointer allTests = k.weights(tests, "tests");
  Pointer allLeaves = k.weights(leaves, "leaves");
  Pointer transposed =
      k.scratch("transposed", tests.elementType(), shapeOf(op.getKeys())[1] * blockRows());
  Pointer finished = k.scratch("finished", k.f32(), blockRows());
  k.loop({"block", 0, blocks}, [&](const Index &block) {
    Index first = rows.begin + block * blockRows();
    Index count = k.min(rows.end - first, blockRows());
    transposeKeys(k, first, count, transposed);
    k.loop({"group", 0, op.getGroupCount()}, [&](const Index &group) {
      auto addTree = [&](const Index &tree, Vals totals) {
        Index start = (group * op.getTreesPerGroup() + tree) * leafCount;
        Pointer treeTests = (allTests + start * 2).pinned("tree");
        Vals values = subtree(treeTests, (allLeaves + start).pinned("tips"), transposed, 1);
        for (auto [total, value] : llvm::zip_equal(totals, values))
          total = combine(op.getCombiner(), total, value);
        return totals;
      };
      Val start = identityOf(k, op.getCombiner(), VectorType::get(lanes, k.f32()));
      Vals totals = k.loop({"tree", 0, op.getTreesPerGroup()}, Vals(vectors, start), addTree);
      for (int64_t vector = 0; vector < vectors; ++vector)
        (finished + vector * lanes).storeVector(totals[vector], Lanes::full(lanes));
      k.loop({"row", 0, count}, [&](const Index &row) {
        storeElements(k, op, {first + row, group}, (finished + row).load());
      });
    });
  });
}

} // namespace castnn::cpu

// Tasks share out the rows. A block of rows passes through one batch of trees after another, which
// keeps that batch in the cache, and each row walks all the trees of a batch at once. The walks are
// scalar: a gather is no faster than the loads of its lanes.
#include "targets/cpu/generate/trees/TreeKernel.h"

#include "compiler/expand/TreeWalk.h"
#include "compiler/generate/ScalarRegion.h"
#include "targets/cpu/generate/Loops.h"
#include "targets/cpu/generate/trees/CompleteTrees.h"
#include "targets/cpu/schedule/Tasks.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn::cpu {
namespace {

/// A step is two dependent loads. This many walks hide their latency.
constexpr int64_t treesPerBatch = 12;
constexpr double cyclesPerStep = 2;

/// The cache lines of an average tree; 0 if all the trees stay in the cache.
int64_t linesToFetchPerTree(TreesOp op, const InstructionSet &isa) {
  int64_t bytes = tensorBytes(typeOf(op.getNodes()));
  return bytes <= isa.privateCacheBytes
             ? 0
             : ceilDiv(bytes, cacheLineBytes * typeOf(op.getRoots()).getNumElements());
}

class TreeWalker {
public:
  TreeWalker(KernelBuilder &k, TreesOp op, const InstructionSet &isa)
      : k(k), op(op), isa(isa), width(op.getLeafWidth()),
        type(typeOf(op.getWeights()).getElementType()),
        walk(k, op, [&k](Value tensor, ArrayRef<Index> at) { return k.at(tensor, at).load(); }) {
    constexpr int64_t mostRows = 256;
    int64_t rowBytes =
        shapeOf(op.getKeys())[1] * elementBytes(typeOf(op.getKeys()).getElementType()) +
        width * elementBytes(type);
    blockRows = std::clamp<int64_t>(isa.privateCacheBytes / 4 / rowBytes, 1,
                                    std::min(mostRows, shapeOf(op)[0]));
    totals = k.scratch("totals", type, blockRows * width);
  }

  void emit(const Span &rows) {
    k.loop({"block", rows.begin, rows.end, blockRows}, [&](const Index &first) {
      Index count = k.min(rows.end - first, blockRows);
      k.loop({"group", 0, op.getGroupCount()},
             [&](const Index &group) { emitGroup(first, count, group); });
    });
  }

private:
  void emitGroup(const Index &first, const Index &count, const Index &group) {
    auto forEachRow = [&](function_ref<void(const Index &row, const Pointer &total)> body) {
      k.loop({"row", 0, count}, [&](const Index &row) { body(first + row, totals + row * width); });
    };
    forEachRow([&](const Index &, const Pointer &total) {
      forEachColumn([&](const Index &column, Lanes lanes) {
        (total + column).store(identityOf(k, op.getCombiner(), type), lanes);
      });
    });

    auto addBatch = [&](const Index &firstTree, int64_t trees) {
      forEachRow([&](const Index &row, const Pointer &total) {
        Vals roots;
        for (int64_t tree = 0; tree < trees; ++tree)
          roots.push_back(walk.root(group, firstTree + tree));
        prefetchBatch(group, firstTree + trees, row - first);
        Pointer keys = k.at(op.getKeys(), {row, 0}).pinned("keys");
        auto key = [&](const Index &column) { return (keys + column).load(); };
        addLeaves(walk.descend(key, roots), total);
      });
    };
    int64_t batches = op.getTreesPerGroup() / treesPerBatch;
    k.loop({"batch", 0, batches},
           [&](const Index &batch) { addBatch(batch * treesPerBatch, treesPerBatch); });
    if (int64_t rest = op.getTreesPerGroup() % treesPerBatch)
      addBatch(batches * treesPerBatch, rest);

    forEachRow([&](const Index &row, const Pointer &total) {
      k.loop({"column", 0, width}, [&](const Index &column) {
        storeElements(k, op, {row, group * width + column}, (total + column).load());
      });
    });
  }

  /// Each row of a block asks for a few more lines of the batch that comes next.
  void prefetchBatch(const Index &group, const Index &firstTree, const Index &row) {
    constexpr int64_t typicalRows = 128;
    constexpr int64_t mostLines = 16;
    int64_t lines = ceilDiv(linesToFetchPerTree(op, isa) * treesPerBatch, typicalRows);
    if (lines == 0 || lines > mostLines)
      return;
    Val root = walk.root(group, k.min(firstTree, op.getTreesPerGroup() - 1));
    Pointer nodes = k.at(op.getNodes(), {k.bind(root, 0, shapeOf(op.getNodes())[0] - 1), 0});
    for (int64_t line = 0; line < lines; ++line)
      (nodes + (row * lines + line) * elementsPerCacheLine(nodes.elementType())).prefetch();
  }

  void addLeaves(const Vals &leaves, const Pointer &total) {
    auto rows = llvm::map_to_vector(leaves, [&](Val leaf) { return walk.weightsOf(leaf); });
    forEachColumn([&](const Index &column, Lanes lanes) {
      Val sum = (total + column).load(lanes);
      for (const Index &row : rows)
        sum = combine(op.getCombiner(), sum, k.at(op.getWeights(), {row, column}).load(lanes));
      (total + column).store(sum, lanes);
    });
  }

  /// Covers the weights of a leaf, with indices that include the lanes'.
  void forEachColumn(VectorBody body) {
    constexpr int64_t mostScalars = 3;
    if (width <= mostScalars)
      return (void)llvm::for_each(llvm::seq(width), [&](int64_t column) { body(column, {}); });
    forEachVector(k, "column", width, isa.lanes,
                  [&](const Index &column, Lanes lanes) { body(column + lanes.index(), lanes); });
  }

  KernelBuilder &k;
  TreesOp op;
  const InstructionSet &isa;
  int64_t width;
  Type type;
  TreeWalk walk;
  int64_t blockRows;
  Pointer totals;
};

/// A task brings all the trees into its cache. If they do not stay there, it needs enough rows to
/// use each line several times.
int64_t leastRowsOfTask(TreesOp op, const InstructionSet &isa) {
  constexpr int64_t mostRows = 64;
  return std::clamp<int64_t>(linesToFetchPerTree(op, isa) / 2, 1, mostRows);
}

} // namespace

void generateTrees(TreesOp op, const InstructionSet &isa, PlanBuilder &plan) {
  KernelBuilder k(plan, op, "trees");
  double walkCycles =
      real(typeOf(op.getRoots()).getNumElements()) * real(op.getDepth() + 1) * cyclesPerStep;
  std::optional<CompleteTrees> complete = CompleteTrees::ifFaster(op, isa, walkCycles);

  SizeExpr rows = boxOf(op).size(0);
  int64_t unit = complete ? complete->blockRows() : leastRowsOfTask(op, isa);
  SizeExpr units = ceilDiv(rows, unit);
  double cycles = real(rows.max()) * (complete ? complete->cyclesPerRow() : walkCycles);
  int64_t most = std::clamp<int64_t>(taskCountFor(units.max(), cycles), 1, manyThreads);
  SizeExpr tasks = liveTaskCount(most, units, rows, cycles);
  Index task = k.task(tasks);
  Index parts = k.size(tasks);
  Span share = shareOf(k, task, parts, k.size(units));
  Span own = {share.begin * unit, k.min(share.end * unit, k.size(rows))};

  if (complete) {
    // A block costs the same however few of its rows are in use.
    auto leastRows = static_cast<int64_t>(real(unit) * complete->cyclesPerRow() / walkCycles) + 1;
    Index blocks = k.max(own.end - own.begin + (unit - leastRows), 0) / unit;
    complete->emit(k, own, blocks);
    own.begin = k.min(own.begin + blocks * unit, own.end);
  }
  TreeWalker(k, op, isa).emit(own);
  k.launch();
}

} // namespace castnn::cpu

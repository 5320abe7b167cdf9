// Makes one GEMM of several that apply constant weights to the same input, such as attention's
// queries, keys and values or a detector's heads. The input is then read once, and tiles are full.
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"
#include "compiler/rewrite/Weights.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// A convolution with more output channels fills its tiles alone, and its consumers do better with
/// a dense input.
constexpr int64_t maxSiblingChannels = 24;

namespace {

/// A GEMM whose epilogue is a bias, if any, followed by a function of that sum alone.
struct Sibling {
  ProducerOp op;
  ReadOp bias;
  Value biased;
  SmallVector<Operation *> rest;

  int64_t channels() { return op.getTensorType().getShape().back(); }
};

} // namespace

static std::optional<Sibling> asSibling(Operation *op) {
  auto conv = dyn_cast<ConvOp>(op);
  if (conv ? conv.getGroups() != 1 || shapeOf(conv).back() > maxSiblingChannels
           : !isa<MatMulOp>(op) || shapeOf(op->getResult(0)).size() != 2)
    return std::nullopt;
  // What goes straight into a concatenation or an output would have to be copied there.
  auto takesSlice = [](OpOperand &use) { return isa<ProducerOp>(tensorOpOf(use.getOwner())); };
  if (!mayRewriteConstant(op->getOperand(1), op) || isConstantTensor(op->getOperand(0)) ||
      elementCount(op->getResult(0)) == 0 || !allUses(op->getResult(0), takesSlice))
    return std::nullopt;

  Sibling sibling{cast<ProducerOp>(op)};
  Region &epilogue = sibling.op.getElementRegion();
  sibling.biased = epilogue.getArgument(0);
  auto add =
      sibling.biased.hasOneUse() ? dyn_cast<arith::AddFOp>(*sibling.biased.user_begin()) : nullptr;
  if (auto read =
          add ? add.getOperand(add.getLhs() == sibling.biased ? 1 : 0).getDefiningOp<ReadOp>()
              : nullptr) {
    Index offset = rootOffset(read.getTensor(), indicesOf(read));
    if (!read->hasOneUse() || !isChannelConstant(read, offset, shapeOf(op->getResult(0)).size()))
      return std::nullopt;
    sibling.bias = read;
    sibling.biased = add;
  }
  for (Operation &inner : epilogue.front()) {
    if (&inner == sibling.bias || &inner == sibling.biased.getDefiningOp())
      continue;
    if (inner.getNumRegions() > 0 || isa<IndexOp, ReadOp, GatherOp>(inner))
      return std::nullopt;
    sibling.rest.push_back(&inner);
  }
  return sibling;
}

static bool canMerge(Sibling &lhs, Sibling &rhs) {
  if (lhs.op->getName() != rhs.op->getName() ||
      lhs.op->getAttrDictionary() != rhs.op->getAttrDictionary() ||
      lhs.op.getTensorType().getShape().drop_back() !=
          rhs.op.getTensorType().getShape().drop_back() ||
      typeOf(lhs.op->getOperand(1)).getElementType() !=
          typeOf(rhs.op->getOperand(1)).getElementType() ||
      lhs.biased.getType() != rhs.biased.getType() ||
      (isa<ConvOp>(*lhs.op) &&
       shapeOf(lhs.op->getOperand(1)).drop_front() != shapeOf(rhs.op->getOperand(1)).drop_front()))
    return false;
  llvm::DenseMap<Value, Value> twins{{lhs.biased, rhs.biased}};
  return llvm::equal(lhs.rest, rhs.rest, [&](Operation *left, Operation *right) {
    return OperationEquivalence::isEquivalentTo(
        left, right, [&](Value a, Value b) { return success(twins.lookup(a) == b); },
        [&](Value a, Value b) { twins[a] = b; }, OperationEquivalence::IgnoreLocations);
  });
}

static Value biasOf(GraphBuilder &graph, Sibling &sibling) {
  return graph.map(sibling.channels(), [&](ElementBuilder &b) {
    if (!sibling.bias)
      return b.integer(0, sibling.biased.getType());
    Indices at(sibling.op.getTensorType().getRank());
    at.back() = b.index(0);
    return b.read(sibling.bias.getTensor(), applyMap(sibling.bias.getMap(), at));
  });
}

static void merge(MutableArrayRef<Sibling> siblings) {
  // The constants are joined where all of them are defined, and used where the first GEMM is.
  Sibling &first = siblings.front();
  OpBuilder ir(siblings.back().op);
  auto locations =
      llvm::map_to_vector(siblings, [](Sibling &sibling) { return sibling.op.getLoc(); });
  Location location = ir.getFusedLoc(locations);
  GraphBuilder graph(ir, location);
  SmallVector<Value> weights;
  SmallVector<Value> biases;
  for (Sibling &sibling : siblings) {
    weights.push_back(sibling.op->getOperand(1));
    biases.push_back(biasOf(graph, sibling));
  }
  Value allWeights = foldToConstant(graph.concat(weights, isa<ConvOp>(*first.op) ? 0 : 1));
  Value allBiases = foldToConstant(graph.concat(biases, 0));
  if (!allWeights || !allBiases)
    return;
  allWeights.getDefiningOp()->moveBefore(first.op);
  allBiases.getDefiningOp()->moveBefore(first.op);

  ir.setInsertionPoint(first.op);
  Operation *merged = ir.cloneWithoutRegions(*first.op);
  merged->setLoc(location);
  merged->setOperand(1, allWeights);
  Shape shape(first.op.getTensorType().getShape());
  shape.back() = elementCount(allBiases);
  merged->getResult(0).setType(first.op.getTensorType().clone(shape));
  Value sum = merged->getRegion(0).emplaceBlock().addArgument(first.biased.getType(), location);
  ElementBuilder b(merged->getRegion(0), location);
  IRMapping mapping;
  bool hasBias = llvm::any_of(siblings, [](Sibling &sibling) { return sibling.bias != nullptr; });
  mapping.map(first.biased,
              hasBias ? (b.wrap(sum) + b.read(allBiases, b.indices().back())).get() : sum);
  for (Operation *op : first.rest)
    b.ir().clone(*op, mapping);

  int64_t begin = 0;
  for (Sibling &sibling : siblings) {
    int64_t channels = sibling.channels();
    ir.setInsertionPoint(sibling.op);
    replaceOp(sibling.op,
              graph.slice(merged->getResult(0), std::ssize(shape) - 1, begin, channels));
    begin += channels;
  }
}

void mergeSiblings(func::FuncOp model) {
  llvm::MapVector<std::pair<Value, Block *>, SmallVector<SmallVector<Sibling, 0>, 0>> families;
  forEachOp(model.getBody(), [&](Operation *op) {
    std::optional<Sibling> sibling = asSibling(op);
    if (!sibling)
      return;
    auto &groups = families[{op->getOperand(0), op->getBlock()}];
    auto *group =
        llvm::find_if(groups, [&](auto &members) { return canMerge(members.front(), *sibling); });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(*sibling);
  });
  for (auto &groups : llvm::make_second_range(families)) {
    for (MutableArrayRef<Sibling> group : groups)
      if (group.size() > 1)
        merge(group);
  }
}

} // namespace castnn

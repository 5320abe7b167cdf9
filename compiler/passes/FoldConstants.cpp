// Replaces ops on constants with their results, and removes ops that move or compute nothing.
#include "compiler/evaluate/Evaluator.h"
#include "compiler/expand/Expand.h"
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"
#include "dialects/graph/Bindings.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// A table that the model computes, such as a mask or a grid, is stored if it is no larger.
constexpr int64_t maxTableBytes = 256 * 1024;
/// No blob takes less than this in a bundle.
constexpr int64_t alignedBlobBytes = 64;
/// Covers widening from 16 bits, and the zeros between the taps of a transposed convolution.
constexpr int64_t maxWeightGrowth = 4;
/// Fewer 8-bit integers than this are zero points or indices, and not quantised weights.
constexpr int64_t minQuantizedWeight = 17;

/// Whether `tensor` only becomes weights of convolutions and matmuls, in a few more steps.
static bool feedsOnlyGemms(Value tensor, int steps = 3) {
  return allUses(tensor, [&](OpOperand &use) {
    Operation *user = tensorOpOf(use.getOwner());
    if (isa<ConvOp, MatMulOp>(use.getOwner()))
      return true;
    bool joinsWeights =
        isa<ConcatOp>(user) || (isa<MapOp>(user) && tensorsUsedBy(user).size() == 1);
    return steps > 0 && joinsWeights && feedsOnlyGemms(user->getResult(0), steps - 1);
  });
}

static bool isWorthFolding(Operation *op) {
  llvm::SmallDenseSet<Value> sources;
  for (Value tensor : tensorsUsedBy(op)) {
    if (!isConstantTensor(tensor))
      return false;
    sources.insert(rootOf(tensor));
  }
  int64_t sourceBytes = 0;
  bool isQuantized = false;
  for (Value source : sources) {
    Type element = typeOf(source).getElementType();
    sourceBytes += tensorBytes(typeOf(source));
    isQuantized |= element.isInteger(8) && elementCount(source) >= minQuantizedWeight;
  }
  int64_t resultBytes = 0;
  for (Value result : op->getResults())
    resultBytes += result.use_empty() ? 0 : tensorBytes(typeOf(result));
  if (resultBytes <= sourceBytes)
    return true;
  if (isQuantized)
    return false;
  if (keepsWeightsSmall(op))
    return resultBytes <= alignedBlobBytes;
  // GEMM kernels need their weights whole, and in single precision.
  return resultBytes <= maxTableBytes ||
         (resultBytes <= maxWeightGrowth * sourceBytes && feedsOnlyGemms(op->getResult(0)));
}

/// An op whose guard fails stays, so that the model reports it when it runs.
static void foldOp(Operation *op) {
  if (!isWorthFolding(op))
    return;
  Evaluator evaluator;
  SmallVector<HostTensor> results;
  for (Value result : op->getResults()) {
    if (llvm::Error error = evaluator.evaluate(result).moveInto(results.emplace_back())) {
      llvm::consumeError(std::move(error));
      return;
    }
  }
  OpBuilder ir(op);
  for (auto [result, elements] : llvm::zip_equal(op->getResults(), results))
    if (!result.use_empty())
      result.replaceAllUsesWith(createConstant(ir, op->getLoc(), elements));
  eraseOp(op);
}

static void replaceEmptyResults(Operation *op) {
  OpBuilder ir(op);
  for (Value result : op->getResults())
    if (elementCount(result) == 0 && !result.use_empty())
      result.replaceAllUsesWith(
          createConstant(ir, op->getLoc(), HostTensor::zeros(typeOf(result))));
}

static Value emptyReduction(GraphBuilder &graph, ReduceOp reduce) {
  return graph.map(shapeOf(reduce), [&](ElementBuilder &b) {
    Val identity = identityOf(b, reduce.getCombiner(), reduce.getComputedType());
    return copyScalars(b, reduce.getEpilogue().front(), b.indices(), identity.get());
  });
}

static Value singleTermReduction(GraphBuilder &graph, ReduceOp reduce) {
  return graph.map(shapeOf(reduce), [&](ElementBuilder &b) {
    Indices at = b.indices();
    at.append(reduce.getExtents().size(), 0);
    Val term = copyScalars(b, reduce.getBody().front(), at);
    return copyScalars(b, reduce.getEpilogue().front(), b.indices(), term.get());
  });
}

/// A view for a map that only moves elements, or only repeats a constant. A copy with tangled
/// indices stays, so that they do not grow further.
static Value asView(OpBuilder &ir, GraphBuilder &graph, MapOp map) {
  if (ReadOp read = soleRead(map);
      read && !read.getPadding() && llvm::none_of(indicesOf(read), hasNestedDivision))
    return graph.view(read.getTensor(), shapeOf(map), indicesOf(read));
  Attribute value;
  if (!matchPattern(yieldedBy(map.getBody())[0], m_Constant(&value)))
    return {};
  auto scalar = RankedTensorType::get({}, map.getType().getElementType());
  return graph.broadcast(
      ConstantOp::create(ir, map.getLoc(), scalar, DenseElementsAttr::get(scalar, value)),
      shapeOf(map));
}

/// An earlier concatenation of the first few `pieces`. Building on it, each layer of a densely
/// connected network adds its piece in place, where it would copy all of them.
static ConcatOp concatOfPrefix(ConcatOp concat, ArrayRef<Value> pieces) {
  if (pieces.size() < 2)
    return nullptr;
  // It uses both of the first two pieces, so the search ends with the shorter list of users.
  for (auto [ofFirst, ofSecond] : llvm::zip(pieces[0].getUsers(), pieces[1].getUsers())) {
    for (Operation *user : {ofFirst, ofSecond}) {
      auto other = dyn_cast<ConcatOp>(user);
      if (other && other != concat && other.getAxis() == concat.getAxis() &&
          other.getNumOperands() > 1 &&
          llvm::equal(other.getInputs(), pieces.take_front(other.getNumOperands())) &&
          other->getBlock() == concat->getBlock() && other->isBeforeInBlock(concat))
        return other;
    }
  }
  return nullptr;
}

/// Something simpler that has the same value as `op`, or null.
static Value simplerForm(Operation *op) {
  OpBuilder ir(op);
  GraphBuilder graph(ir, op->getLoc());
  auto isEmpty = [](Value tensor) { return elementCount(tensor) == 0; };
  if (auto map = dyn_cast<MapOp>(op))
    return asView(ir, graph, map);
  if (auto reduce = dyn_cast<ReduceOp>(op);
      reduce && product(reduce.getExtents()) <= (sizesOf(op) ? 0 : 1))
    return product(reduce.getExtents()) == 0 ? emptyReduction(graph, reduce)
                                             : singleTermReduction(graph, reduce);
  if (isHeavyOp(op) && llvm::any_of(op->getOperands(), isEmpty))
    return expandToPrimitives(ir, cast<ProducerOp>(op));
  if (auto concat = dyn_cast<ConcatOp>(op)) {
    SmallVector<Value> pieces(concat.getInputs());
    llvm::erase_if(pieces, isEmpty);
    while (ConcatOp earlier = concatOfPrefix(concat, pieces)) {
      pieces.erase(pieces.begin() + 1, pieces.begin() + earlier.getNumOperands());
      pieces.front() = earlier;
    }
    if (pieces.size() == 1 || pieces.size() < concat.getInputs().size())
      return graph.concat(pieces, concat.getAxis());
  }
  return {};
}

/// Gives the op that is left to fold, if any.
static Operation *simplify(Operation *op) {
  if (op->hasTrait<OpTrait::IsTerminator>() || !isa<GraphDialect>(op->getDialect()) ||
      bindsSymbols(op))
    return nullptr;
  if (!isa<ConstantOp>(op))
    replaceEmptyResults(op);
  if (op->use_empty()) {
    eraseOp(op);
    return nullptr;
  }
  if (isa<ConstantOp>(op) || !bypassViews(op))
    return nullptr;
  rebuildRegions(op);
  Value simpler = simplerForm(op);
  if (!simpler)
    return op;
  Operation *next = op->getNextNode();
  replaceOp(op, simpler);
  Operation *made = simpler.getDefiningOp();
  return made && made->getNextNode() == next ? simplify(made) : nullptr;
}

void foldConstants(func::FuncOp model) {
  forEachOp(model.getBody(), [&](Operation *op) {
    if (Operation *left = simplify(op))
      foldOp(left);
  });
}

} // namespace castnn

// Where a constant and an activation are stored in different orders, permutes the constant.
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// A constant that other ops use too is duplicated only up to this size.
constexpr int64_t maxDuplicatedBytes = 64 * 1024;

static bool mayRewrite(Value constant, Operation *user) {
  Value root = rootOf(constant);
  return isConstantTensor(root) &&
         (tensorBytes(typeOf(root)) <= maxDuplicatedBytes || isUsedOnlyBy(root, user));
}

/// The elements of `constant` at `at`, over `domain`, as a new constant in the order of `digits`;
/// and their indices in it. Null if it would be larger.
static RootElement storeInOrder(Operation *user, Value constant, ArrayRef<Index> at,
                                ArrayRef<int64_t> domain, SmallVector<Digit, 6> digits) {
  llvm::erase_if(digits, [](const Digit &digit) { return digit.stride == 0; });
  DomainChange stored = changeDomain(domain, digits);
  if (product(stored.shape) > elementCount(rootOf(constant)))
    return {};
  // With a dimension for each digit, the copy needs no division.
  Shape sizes = llvm::map_to_vector<6>(digits, [](const Digit &digit) { return digit.size; });
  Indices position = delinearize(linearize(domainIndices(sizes), sizes), stored.shape);
  OpBuilder ir(user);
  Value view = GraphBuilder(ir, constant.getLoc())
                   .view(constant, sizes, substitute(at, substitute(stored.oldIndices, position)));
  Value copy = view.getDefiningOp<ViewOp>() ? foldToConstant(view) : view;
  return {copy, delinearize(linearize(stored.newIndices, stored.shape), sizes)};
}

/// A sum may run in any order. If the summed dimension of `data` is a flattening of dimensions that
/// are stored in another order, or a shuffle of channels, both operands take the stored order.
static void reorderSum(OpOperand &data, unsigned dataDim, OpOperand &weights, unsigned weightDim) {
  Operation *op = data.getOwner();
  if (isConstantTensor(data.get()) || !mayRewrite(weights.get(), op) ||
      elementCount(data.get()) == 0 || elementCount(weights.get()) == 0)
    return;
  ArrayRef<int64_t> dataShape = shapeOf(data.get());
  auto [digits, isLinear] = digitsOf(rootOffset(data.get()), dataShape);
  llvm::erase_if(digits, [&](const Digit &digit) { return digit.dim != dataDim; });
  if (!isLinear || !sortByStride(digits))
    return;
  DomainChange sorted = changeDomain(dataShape, digits);
  auto reordered = [&](ArrayRef<int64_t> shape, unsigned dim) {
    Indices at = domainIndices(shape);
    at[dim] = sorted.oldIndices[dataDim].substitute(delinearize(at[dim], sorted.shape));
    return at;
  };

  // The weights keep the order of their dimensions in memory, which makes the copy quick.
  Value old = weights.get();
  Shape shape(shapeOf(old));
  Indices at = reordered(shape, weightDim);
  SmallVector<Digit, 6> stored = digitsOf(rootOffset(old, at), shape).digits;
  Shape lowest(shape.size(), INT64_MAX);
  for (const Digit &digit : stored)
    lowest[digit.dim] = std::min(lowest[digit.dim], std::abs(digit.stride));
  llvm::sort(stored, [&](const Digit &a, const Digit &b) {
    return std::tuple(-lowest[a.dim], a.dim, -a.weight) <
           std::tuple(-lowest[b.dim], b.dim, -b.weight);
  });
  RootElement copy = storeInOrder(op, old, at, shape, stored);
  if (!copy.root)
    return;
  OpBuilder ir(op);
  GraphBuilder graph(ir, op->getLoc());
  replaceOperand(weights, graph.view(copy.root, shape, copy.indices));
  replaceOperand(data, graph.view(data.get(), dataShape, reordered(dataShape, dataDim)));
}

/// Makes the constants that an element region reads contiguous along its last coordinate.
static void alignReads(ProducerOp op) {
  ArrayRef<int64_t> domain = op.getTensorType().getShape();
  if (domain.empty() || product(domain) == 0)
    return;
  op.getElementRegion().walk([&](ReadOp read) {
    Value constant = read.getTensor();
    Indices at = indicesOf(read);
    Index offset = rootOffset(constant, at);
    std::optional<int64_t> stride = offset.strideOf(domain.size() - 1);
    if (stride == 0 || stride == 1 || !isInside(at, shapeOf(constant)) || !mayRewrite(constant, op))
      return;
    RootElement copy = storeInOrder(op, constant, at, domain, digitsOf(offset, domain).digits);
    if (!copy.root)
      return;
    read.setMap(toMap(op.getContext(), domain.size(), copy.indices));
    replaceOperand(read.getTensorMutable(), copy.root);
  });
}

void reorderWeights(func::FuncOp model) {
  forEachOp(model.getBody(), [](Operation *op) {
    auto producer = dyn_cast<ProducerOp>(op);
    if (!producer)
      return;
    unsigned last = producer.getTensorType().getRank() - 1;
    if (auto matmul = dyn_cast<MatMulOp>(op))
      reorderSum(matmul.getLhsMutable(), last, matmul.getRhsMutable(), last - 1);
    else if (auto conv = dyn_cast<ConvOp>(op); conv && conv.getGroups() == 1)
      reorderSum(conv.getInputMutable(), last, conv.getFilterMutable(), last);
    alignReads(producer);
  });
}

} // namespace castnn

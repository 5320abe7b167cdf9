// Where a constant and an activation are stored in different orders, permutes the constant.
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"
#include "compiler/rewrite/Weights.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// The elements of `constant` at `at`, over `domain`, as a new constant in the order of `digits`;
/// and their indices in it. Null if it would be large, and larger than before.
static RootElement storeInOrder(Operation *user, Value constant, ArrayRef<Index> at,
                                ArrayRef<int64_t> domain, SmallVector<Digit, 6> digits) {
  constexpr int64_t smallTable = 16 * 1024;
  llvm::SmallDenseSet<unsigned> usedDims;
  for (const Digit &digit : digits)
    if (digit.stride != 0)
      usedDims.insert(digit.dim);
  llvm::erase_if(digits, [&](const Digit &digit) { return !usedDims.contains(digit.dim); });
  DomainChange stored = changeDomain(domain, digits);
  // Quantised weights are small on purpose, and one byte may be read for several elements.
  bool mayGrow = !typeOf(constant).getElementType().isInteger(8) && !keepsWeightsSmall(user);
  if (product(stored.shape) > std::max(elementCount(rootOf(constant)), mayGrow ? smallTable : 0))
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

namespace {

/// The order in which memory holds one dimension of a tensor, where that is not its own: after a
/// flattening of NHWC data, say, or a shuffle of channels.
class StoredOrder {
public:
  static std::optional<StoredOrder> of(Value tensor, unsigned dim) {
    if (isConstantTensor(tensor) || elementCount(tensor) == 0)
      return std::nullopt;
    auto [digits, isLinear] = digitsOf(rootOffset(tensor), shapeOf(tensor));
    llvm::erase_if(digits, [&](const Digit &digit) { return digit.dim != dim; });
    if (!isLinear || !sortByStride(digits))
      return std::nullopt;
    for (Digit &digit : digits)
      digit.dim = 0;
    return StoredOrder(changeDomain(shapeOf(tensor)[dim], digits));
  }

  /// The indices into a tensor of `shape` that visit `dim` in the stored order, and the reverse.
  Indices sorting(ArrayRef<int64_t> shape, unsigned dim) const {
    Indices at = domainIndices(shape);
    at[dim] = change.oldIndices[0].substitute(delinearize(at[dim], change.shape));
    return at;
  }
  Indices restoring(ArrayRef<int64_t> shape, unsigned dim) const {
    Indices at = domainIndices(shape);
    at[dim] = linearize(substitute(change.newIndices, at[dim]), change.shape);
    return at;
  }

  void sortData(OpOperand &data, unsigned dim) const {
    OpBuilder ir(data.getOwner());
    auto [root, at] = throughViews(data.get(), sorting(shapeOf(data.get()), dim));
    ArrayRef<int64_t> shape = shapeOf(data.get());
    replaceOperand(data,
                   GraphBuilder(ir, data.get().getLoc()).view(root, shape, untangle(at, shape)));
  }

  /// The new weights keep the order of their dimensions in memory, which makes the copy quick.
  bool sortWeights(OpOperand &weights, unsigned dim) const {
    Value old = weights.get();
    if (!mayRewriteConstant(old, weights.getOwner()) || elementCount(old) == 0)
      return false;
    ArrayRef<int64_t> shape = shapeOf(old);
    Indices at = sorting(shape, dim);
    SmallVector<Digit, 6> digits = digitsOf(rootOffset(old, at), shape).digits;
    Shape lowest(shape.size(), INT64_MAX);
    for (const Digit &digit : digits)
      lowest[digit.dim] = std::min(lowest[digit.dim], std::abs(digit.stride));
    auto rank = [&](const Digit &digit) {
      return std::tuple(-lowest[digit.dim], digit.dim, -digit.weight);
    };
    llvm::sort(digits, [&](const Digit &a, const Digit &b) { return rank(a) < rank(b); });
    RootElement copy = storeInOrder(weights.getOwner(), old, at, shape, digits);
    if (!copy.root)
      return false;
    OpBuilder ir(weights.getOwner());
    replaceOperand(weights, GraphBuilder(ir, old.getLoc()).view(copy.root, shape, copy.indices));
    return true;
  }

private:
  explicit StoredOrder(DomainChange change) : change(std::move(change)) {}

  DomainChange change;
};

} // namespace

/// A sum may run in any order, so both operands take that in which the data is stored.
static void reorderSum(OpOperand &data, unsigned dataDim, OpOperand &weights, unsigned weightDim) {
  std::optional<StoredOrder> order = StoredOrder::of(data.get(), dataDim);
  if (order && order->sortWeights(weights, weightDim))
    order->sortData(data, dataDim);
}

/// A depthwise convolution or a pool treats each channel alone, so a shuffle passes through it, to
/// where a later sum may absorb it. `filter` is null for a pool.
static void passShuffleThrough(ProducerOp op, OpOperand *filter) {
  Shape shape(op.getTensorType().getShape());
  unsigned last = shape.size() - 1;
  std::optional<StoredOrder> order = StoredOrder::of(op->getOperand(0), last);
  SmallVector<Value> used = tensorsUsedBy(op);
  if (!order || !llvm::all_of(ArrayRef(used).drop_front(), isConstantTensor) ||
      (filter && !order->sortWeights(*filter, 0)))
    return;
  order->sortData(op->getOpOperand(0), last);
  changeResultDomain(op, {shape, order->sorting(shape, last), order->restoring(shape, last)});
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
    if (stride == 0 || stride == 1 || !isInside(at, shapeOf(constant)) ||
        !mayRewriteConstant(constant, op))
      return;
    RootElement copy = storeInOrder(op, constant, at, domain, digitsOf(offset, domain).digits);
    if (!copy.root)
      return;
    read.setMap(toMap(op.getContext(), domain.size(), copy.indices));
    replaceOperand(read.getTensorMutable(), copy.root);
  });
}

void reorderWeights(func::FuncOp model) {
  forEachOp(model.getBody(), [&](Operation *op) {
    if (!bypassViews(op) || !isa<ProducerOp>(op))
      return;
    auto producer = cast<ProducerOp>(op);
    unsigned last = producer.getTensorType().getRank() - 1;
    auto conv = dyn_cast<ConvOp>(op);
    if (auto matmul = dyn_cast<MatMulOp>(op); matmul && !sizesOf(op))
      reorderSum(matmul.getLhsMutable(), last, matmul.getRhsMutable(), last - 1);
    else if (conv && conv.getGroups() == 1)
      reorderSum(conv.getInputMutable(), last, conv.getFilterMutable(), last);
    else if (conv && shapeOf(conv.getFilter()).back() == 1 &&
             shapeOf(conv).back() == shapeOf(conv.getInput()).back())
      passShuffleThrough(producer, &conv.getFilterMutable());
    else if (isa<PoolOp>(op))
      passShuffleThrough(producer, nullptr);
    alignReads(producer);
  });
}

} // namespace castnn

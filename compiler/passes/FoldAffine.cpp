// Folds the start of a GEMM's epilogue, as far as it is `x * scale + shift` with constants for
// each output channel, into the weights and one bias. BatchNormalization is the usual case.
#include "compiler/constants/CompressedData.h"
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"
#include "compiler/rewrite/Sensitivity.h"
#include "compiler/rewrite/Weights.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"

#include <cfloat>
#include <cmath>

using namespace mlir;
using namespace castnn::graph;

namespace castnn {
namespace {

class AffinePrefix {
public:
  explicit AffinePrefix(ProducerOp op)
      : region(op.getElementRegion()), shape(op.getTensorType().getShape()),
        last(region.getArgument(0)), scale(shape.back(), 1.0), shift(shape.back(), 0.0) {
    findChannelConstants();
    while (last.hasOneUse() && absorb(*last.user_begin()))
      last = last.user_begin()->getResult(0);
  }

  Region &region;
  ArrayRef<int64_t> shape;
  /// Equals `argument * scale + shift`, and is reached by this many ops.
  Value last;
  int64_t length = 0;
  SmallVector<double> scale;
  SmallVector<double> shift;

private:
  void findChannelConstants() {
    for (Operation &op : region.front().without_terminator()) {
      bool isConstant =
          isa<arith::ArithDialect, math::MathDialect>(op.getDialect()) &&
          llvm::all_of(op.getOperands(), [&](Value v) { return perChannel.contains(v); });
      if (auto read = dyn_cast<ReadOp>(op))
        isConstant =
            isChannelConstant(read, rootOffset(read.getTensor(), indicesOf(read)), shape.size());
      if (isConstant)
        perChannel.insert(op.result_begin(), op.result_end());
    }
  }

  /// The value that a per-channel constant takes in each channel.
  SmallVector<double> valuesOf(Value constant) {
    OpBuilder ir(region.getParentOp());
    Value table = GraphBuilder(ir, region.getLoc()).map(shape.back(), [&](ElementBuilder &b) {
      Indices at(shape.size());
      at.back() = b.index(0);
      IRMapping mapping;
      for (Operation &op : region.front().without_terminator()) {
        if (auto read = dyn_cast<ReadOp>(op); read && perChannel.contains(read))
          mapping.map(read.getResult(),
                      b.read(read.getTensor(), applyMap(read.getMap(), at)).get());
        else if (op.getNumResults() > 0 && perChannel.contains(op.getResult(0)))
          b.ir().clone(op, mapping);
      }
      return b.wrap(mapping.lookup(constant));
    });
    HostTensor values = evaluateAndErase(table);
    return values ? values.floats() : SmallVector<double>(shape.back(), NAN);
  }

  bool absorb(Operation *op) {
    if (!isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp>(op) ||
        op->getParentRegion() != &region)
      return false;
    bool isLeft = op->getOperand(0) == last;
    Value operand = op->getOperand(isLeft ? 1 : 0);
    if (!perChannel.contains(operand) || (isa<arith::DivFOp>(op) && !isLeft))
      return false;
    SmallVector<double> newScale = scale;
    SmallVector<double> newShift = shift;
    for (auto [factor, addend, value] : llvm::zip_equal(newScale, newShift, valuesOf(operand))) {
      double multiplier = isa<arith::MulFOp>(op)              ? value
                          : isa<arith::DivFOp>(op)            ? 1 / value
                          : isa<arith::SubFOp>(op) && !isLeft ? -1
                                                              : 1;
      factor *= multiplier;
      addend *= multiplier;
      if (isa<arith::AddFOp, arith::SubFOp>(op))
        addend += isa<arith::SubFOp>(op) && isLeft ? -value : value;
      // Infinities would meet zeros or each other in another order, and give other results.
      if (!std::isfinite(static_cast<float>(factor)) || !std::isfinite(static_cast<float>(addend)))
        return false;
      if (factor != 0 && std::abs(factor) < FLT_MIN)
        return false;
      // Adding such a number and taking it off again is a way to round, which folding would undo.
      constexpr double roundsOffFractions = 0x1p22;
      if (std::abs(addend) >= roundsOffFractions)
        return false;
    }
    scale = newScale;
    shift = newShift;
    ++length;
    return true;
  }

  llvm::DenseSet<Value> perChannel;
};

} // namespace

template <typename Float>
static bool holdsOnlyNumbers(const HostTensor &tensor) {
  return llvm::all_of(tensor.values<Float>(), [](Float value) { return std::isfinite(value); });
}

/// Multiplies the weights by `scale` along their dimension `dim`; false if that would cost memory,
/// or take a weight out of the range of normal floats.
static bool scaleWeights(OpOperand &operand, size_t dim, Value scale) {
  Value root = rootOf(operand.get());
  if (!mayRewriteConstant(root, operand.getOwner()) || compressedAttrOf(root) ||
      typeOf(root).getElementType() != typeOf(scale).getElementType())
    return false;

  // The copy is made in the order of the original, which takes one pass through memory.
  ArrayRef<int64_t> shape = shapeOf(operand.get());
  SmallVector<Digit, 6> digits = digitsOf(rootOffset(operand.get()), shape).digits;
  llvm::erase_if(digits, [&](const Digit &digit) { return digit.stride == 0 && digit.dim != dim; });
  sortByStride(digits);
  DomainChange stored = changeDomain(shape, digits);
  if (product(stored.shape) > elementCount(root))
    return false;

  bool isDouble = typeOf(root).getElementType().isF64();
  double leastNormal = isDouble ? DBL_MIN : FLT_MIN;
  OpBuilder ir(operand.getOwner());
  GraphBuilder graph(ir, root.getLoc());
  Value scaled = graph.map(stored.shape, [&](ElementBuilder &b) {
    Val weight = b.read(operand.get(), stored.oldIndices);
    Val factor = b.read(scale, stored.oldIndices[dim]);
    Val result = weight * factor;
    Val isLost = (abs(result) < leastNormal) & (abs(weight) >= leastNormal) & (factor != 0);
    return select(isLost, result.like(std::nan("")), result);
  });
  HostTensor elements = evaluateAndErase(scaled);
  if (!elements || !(isDouble ? holdsOnlyNumbers<double> : holdsOnlyNumbers<float>)(elements))
    return false;
  Value constant = createConstant(ir, root.getLoc(), elements);
  replaceOperand(operand, graph.view(constant, shape, stored.newIndices));
  return true;
}

static void foldAffine(ProducerOp op, OpOperand &weights, size_t channelDim) {
  Type type = op.getComputedType();
  if ((!type.isF32() && !type.isF64()) || elementCount(op->getResult(0)) == 0)
    return;
  AffinePrefix prefix(op);
  bool scales = llvm::any_of(prefix.scale, [](double value) { return value != 1; });
  bool shifts = llvm::any_of(prefix.shift, [](double value) { return value != 0; });
  if (!scales && prefix.length <= (shifts ? 1 : 0))
    return;

  OpBuilder ir(op);
  auto table = [&](ArrayRef<double> values) -> Value {
    auto tableType = RankedTensorType::get(std::ssize(values), type);
    return createConstant(ir, op.getLoc(), HostTensor::ofFloats(tableType, values));
  };
  Value scale = table(prefix.scale);
  Value shift = table(prefix.shift);
  if (scales && scaleWeights(weights, channelDim, scale))
    scales = false;
  ElementBuilder b(op.getElementRegion(), op.getLoc());
  b.ir().setInsertionPointAfterValue(prefix.last);
  Val value = b.wrap(op.getElementRegion().getArgument(0));
  if (scales)
    value = value * b.read(scale, b.indices().back());
  if (shifts)
    value = value + b.read(shift, b.indices().back());
  prefix.last.replaceAllUsesWith(value.get());
  eraseDead({scale, shift});
  rebuildRegions(op);
}

void foldAffineEpilogues(func::FuncOp model) {
  DenseSet<Operation *> exact = exactOpsOf(model);
  forEachOp(model.getBody(), [&](Operation *op) {
    if (exact.contains(op))
      return;
    if (auto conv = dyn_cast<ConvOp>(op))
      foldAffine(conv, conv.getFilterMutable(), 0);
    else if (auto matmul = dyn_cast<MatMulOp>(op))
      foldAffine(matmul, matmul.getRhsMutable(), shapeOf(matmul).size() - 1);
  });
}

} // namespace castnn

// Keeps 16-bit and quantised weights small: a GEMM gets a compressed constant, which its kernel
// widens, and a look-up widens only the elements that it takes.
#include "compiler/evaluate/Evaluator.h"
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"
#include "compiler/rewrite/Widening.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// Kernels pack and widen only their right operand, so `w @ x` becomes the transpose of `x' @ w'`.
static MatMulOp swapOperands(MatMulOp matmul) {
  OpBuilder ir(matmul);
  GraphBuilder graph(ir, matmul.getLoc());
  auto order = llvm::to_vector(llvm::seq(matmul.getType().getRank()));
  std::swap(order.back(), order.end()[-2]);
  Value lhs = graph.transpose(matmul.getRhs(), order);
  Value rhs = graph.transpose(matmul.getLhs(), order);
  Value swapped = graph.matmul(lhs, rhs, [&](ElementBuilder &b, Val sum) {
    Indices at = b.indices();
    std::swap(at.back(), at.end()[-2]);
    return copyScalars(b, matmul.getEpilogue().front(), at, sum.get());
  });
  replaceOp(matmul, graph.transpose(withSizes(swapped, sizesOf(matmul)), order));
  return swapped.getDefiningOp<MatMulOp>();
}

static void compressOperand(OpOperand &operand) {
  if (isa<MatMulOp>(operand.getOwner()) && sizesOf(operand.getOwner()))
    return;
  // Codes are packed in whole vectors, which would make a layer of few columns larger.
  constexpr int64_t mostLanes = 16;
  int64_t columns = shapeOf(operand.getOwner()->getResult(0)).back();
  if (keepsWeightsSmall(operand.getOwner()) &&
      (roundUp(columns, mostLanes) - columns) * mostLanes > columns)
    return;
  // A view that has no strides would be copied later, as floats.
  Value weight = operand.get();
  Indices at = domainIndices(shapeOf(weight));
  if (rootOffset(weight).strides(at.size()) || elementCount(weight) > elementCount(rootOf(weight)))
    std::tie(weight, at) = std::pair(rootOf(weight), throughViews(weight, at).indices);
  std::optional<CompressedData> data = compressedFormOf(weight);
  if (!data)
    return;
  OpBuilder ir(weight.getDefiningOp());
  Value constant = createConstant(ir, weight.getLoc(), *data);
  if (allUses(weight, [](OpOperand &use) {
        return isa<ConvOp, MatMulOp>(use.getOwner()) && use.getOperandNumber() == 1;
      }))
    return replaceOp(weight.getDefiningOp(), constant);
  GraphBuilder graph(ir, weight.getLoc());
  replaceOperand(operand, graph.view(constant, shapeOf(operand.get()), at));
}

static void inlineTables(Operation *op) {
  SmallVector<Value> tables;
  op->walk([&](GatherOp gather) {
    Value table = rootOf(gather.getTensor());
    if (!table.getDefiningOp<MapOp>() || elementCount(table) < leastTableElements)
      return;
    constexpr int64_t mostElementsInByte = 4;
    Value source = compressedSourceOf(table);
    if (source && mostElementsInByte * elementCount(source) >= elementCount(table))
      tables.push_back(table);
  });
  if (!tables.empty())
    rebuildRegions(op, [&](ElementBuilder &b, Value root, ArrayRef<Index> at) {
      return llvm::is_contained(tables, root) ? widenElement(b, root, at) : Val();
    });
}

/// `applies` is asked about the constant that a weight is made from.
static void compressWeights(func::FuncOp model, function_ref<bool(Value source)> applies) {
  auto isWidened = [&](Value tensor) {
    bool isComputed = typeOf(tensor).getElementType().isF32() && !isConstantTensor(tensor);
    Value source = isComputed ? compressedSourceOf(tensor) : Value();
    return source && applies(source);
  };
  // Found before anything changes, so that one evaluator serves and walks the graph once.
  llvm::DenseSet<Operation *> weightsOnLeft;
  Evaluator evaluator;
  model.walk([&](MatMulOp matmul) {
    if (isWidened(matmul.getLhs()) && !evaluator.isConstant(matmul.getRhs()))
      weightsOnLeft.insert(matmul);
  });
  forEachOp(model.getBody(), [&](Operation *op) {
    if (weightsOnLeft.contains(op))
      op = swapOperands(cast<MatMulOp>(op));
    if (isa<ConvOp, MatMulOp>(op) && isWidened(op->getOperand(1)))
      compressOperand(op->getOpOperand(1));
    else if (isa<MapOp, ReduceOp>(op))
      inlineTables(op);
  });
}

void keepHalfWeights(func::FuncOp model) {
  compressWeights(model, [](Value source) { return halfTypeOf(source) != nullptr; });
}

void keepQuantizedWeights(func::FuncOp model) {
  compressWeights(model, [](Value source) { return !halfTypeOf(source); });
}

} // namespace castnn

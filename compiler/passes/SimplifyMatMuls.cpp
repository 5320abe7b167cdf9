// Matmuls that can do without the map that makes an operand, or that are only dot products.
#include "compiler/constants/CompressedData.h"
#include "compiler/passes/Optimizations.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"
#include "compiler/rewrite/Scaling.h"
#include "compiler/rewrite/Sensitivity.h"
#include "compiler/rewrite/Weights.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// `(x * c) @ y` is `(x @ y) * c`. Exporters scale attention's queries and keys so.
static void scaleResultInstead(MatMulOp matmul, OpOperand &operand, bool mustBeExact) {
  ArrayRef<int64_t> shape = shapeOf(operand.get());
  auto [root, at] = throughViews(operand.get());
  auto map = root.getDefiningOp<MapOp>();
  if (!map)
    return;
  Value element = yieldedBy(map.getBody())[0];
  std::optional<double> factor = moderateFactorOf(element);
  if (!factor || (mustBeExact && APFloat(*factor).getExactLog2Abs() == INT_MIN))
    return;
  auto read = element.getDefiningOp()->getOperand(0).getDefiningOp<ReadOp>();
  if (!read || read.getPadding())
    return;
  Indices source = untangle(applyMap(read.getMap(), at), shape);
  if (!digitsOf(rootOffset(read.getTensor(), source), shape).isLinear)
    return;

  ElementBuilder b(matmul.getEpilogue(), matmul.getLoc());
  b.ir().setInsertionPointToStart(&matmul.getEpilogue().front());
  Value sum = matmul.getEpilogue().getArgument(0);
  Value scaled = (b.wrap(sum) * *factor).get();
  if (scaled != sum)
    sum.replaceAllUsesExcept(scaled, scaled.getDefiningOp());
  removeRedundantOps(matmul.getEpilogue().front());
  matmul->setLoc(joinLocations(map.getLoc(), matmul.getLoc()));
  OpBuilder ir(matmul);
  replaceOperand(operand, GraphBuilder(ir, map.getLoc()).view(read.getTensor(), shape, source));
}

static bool holdsOnly(Value tensor, function_ref<bool(double value, int64_t position)> holds) {
  HostTensor elements = tryEvaluate(tensor);
  return elements && llvm::all_of(llvm::seq(elements.size()), [&](int64_t position) {
           return holds(elements.floatAt(position), position);
         });
}

/// Whether `scalar`, in the body of a map that is seen at `at` over rows x `depth`, is the column.
static bool countsColumns(Value scalar, ArrayRef<Index> at, int64_t depth, Operation *user) {
  if (auto cast = scalar.getDefiningOp<arith::IndexCastOp>())
    if (auto index = cast.getIn().getDefiningOp<IndexOp>())
      return at[index.getDim()] == Index::variable(1, 0, depth - 1);
  auto read = scalar.getDefiningOp<ReadOp>();
  if (!read || read.getPadding() || !isConstantTensor(read.getTensor()))
    return false;
  Indices source = applyMap(read.getMap(), at);
  OpBuilder ir(user);
  int64_t rows =
      rootOffset(read.getTensor(), source).dependsOn(0) ? shapeOf(user->getResult(0))[0] : 1;
  Value table = GraphBuilder(ir, user->getLoc()).view(read.getTensor(), {rows, depth}, source);
  bool counts = holdsOnly(table, [&](double value, int64_t position) {
    return value == static_cast<double>(position % depth);
  });
  eraseDead(table);
  return counts;
}

/// A matmul with one-hot rows picks rows of the weights. Those must be finite, as the others would
/// be multiplied by zero.
static void lookUpOneHotRows(MatMulOp matmul) {
  ArrayRef<int64_t> shape = shapeOf(matmul.getLhs());
  auto [root, at] = throughViews(matmul.getLhs());
  auto map = root.getDefiningOp<MapOp>();
  if (!map || sizesOf(matmul) || shape.size() != 2 || product(shape) == 0 ||
      !isConstantTensor(matmul.getRhs()))
    return;
  auto toFloat = yieldedBy(map.getBody())[0].getDefiningOp<arith::UIToFPOp>();
  auto equal = toFloat ? toFloat.getIn().getDefiningOp<arith::CmpIOp>() : nullptr;
  if (!equal || equal.getPredicate() != arith::CmpIPredicate::eq ||
      toFloat.getType() != matmul.getComputedType())
    return;
  bool columnIsRight = countsColumns(equal.getRhs(), at, shape[1], matmul);
  if (!columnIsRight && !countsColumns(equal.getLhs(), at, shape[1], matmul))
    return;
  auto label = equal.getOperand(columnIsRight ? 0 : 1).getDefiningOp<ReadOp>();
  if (!label || label.getPadding() || label.getType().getIntOrFloatBitWidth() < 32)
    return;
  Indices inLabels = applyMap(label.getMap(), at);
  if (llvm::any_of(inLabels, [](const Index &index) { return index.dependsOn(1); }) ||
      !holdsOnly(matmul.getRhs(), [](double value, int64_t) { return std::isfinite(value); }))
    return;

  OpBuilder ir(matmul);
  GraphBuilder graph(ir, joinLocations(map.getLoc(), matmul.getLoc()));
  replaceOp(matmul, graph.map(shapeOf(matmul), [&](ElementBuilder &b) {
    Val column = b.read(label.getTensor(), inLabels);
    Val isHot = column.asUnsigned() < shape[1];
    Val safe = convert(select(isHot, column, column.like(0)), b.ir().getIndexType());
    Val weight = b.read(matmul.getRhs(), {b.bind(safe, 0, shape[1] - 1), b.index(1)});
    Val sum = select(isHot, weight, weight.like(0));
    return copyScalars(b, matmul.getEpilogue().front(), b.indices(), sum.get());
  }));
}

/// A batch of single rows times single columns would fill one lane of one row of each tile.
static bool isBatchOfDots(MatMulOp matmul) {
  constexpr int64_t leastDots = 8;
  ArrayRef<int64_t> shape = shapeOf(matmul);
  return product(shape.take_back(2)) == 1 && product(shape) >= leastDots && !zeroPointOf(matmul) &&
         !compressedAttrOf(matmul.getRhs()) &&
         typeOf(matmul.getLhs()).getElementType() == matmul.getComputedType();
}

void simplifyMatMuls(func::FuncOp model) {
  DenseSet<Operation *> exact = exactOpsOf(model);
  forEachOp(model.getBody(), [&](Operation *op) {
    auto matmul = dyn_cast<MatMulOp>(op);
    if (!matmul)
      return;
    for (OpOperand &operand : op->getOpOperands())
      scaleResultInstead(matmul, operand, exact.contains(op));
    if (isBatchOfDots(matmul))
      expandInPlace(matmul);
    else
      lookUpOneHotRows(matmul);
  });
}

} // namespace castnn

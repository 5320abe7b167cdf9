// Runs the evaluator for the passes, and puts its results into the graph.
#include "compiler/rewrite/Weights.h"

#include "compiler/evaluate/Evaluator.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Widening.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

bool isChannelConstant(ReadOp read, const Index &offset, size_t rank) {
  return isConstantTensor(read.getTensor()) && !read.getPadding() &&
         llvm::none_of(llvm::seq<unsigned>(rank - 1),
                       [&](unsigned dim) { return offset.dependsOn(dim); });
}

bool mayRewriteConstant(Value tensor, Operation *user) {
  constexpr int64_t maxDuplicatedBytes = 64 * 1024;
  Value root = rootOf(tensor);
  // A copy keeps 16-bit weights narrow, but not quantised ones.
  if (narrowAttrOf(root) && !halfTypeOf(root))
    return false;
  return isConstantTensor(root) &&
         (tensorBytes(typeOf(root)) <= maxDuplicatedBytes || isUsedOnlyBy(root, user));
}

HostTensor tryEvaluate(Value tensor) {
  return llvm::expectedToOptional(Evaluator().evaluate(tensor)).value_or(HostTensor());
}

HostTensor evaluateAndErase(Value tensor) {
  HostTensor elements = tryEvaluate(tensor);
  tensor.getDefiningOp()->erase();
  return elements;
}

Value foldToConstant(Value tensor) {
  HostTensor elements = tryEvaluate(tensor);
  if (!elements)
    return {};
  OpBuilder ir(tensor.getDefiningOp());
  Value source = narrowSourceOf(tensor);
  HostTensor halves;
  if (source && narrowAttrOf(source) && elements.elementType().isF32())
    halves = exactlyAs(elements, halfTypeOf(source));
  Value constant = halves ? createConstant(ir, tensor.getLoc(), NarrowData{halves})
                          : createConstant(ir, tensor.getLoc(), elements);
  tensor.replaceAllUsesWith(constant);
  eraseDead(tensor);
  return constant;
}

} // namespace castnn

#include "compiler/generate/OperationNames.h"

#include "compiler/select/Selection.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

llvm::MapVector<Operation *, std::string> nameOperations(Operation *model) {
  llvm::MapVector<Operation *, std::string> names;
  auto isEmpty = [](Value result) { return typeOf(result).getNumElements() == 0; };
  model->walk([&](Operation *op) {
    if (isa<ProducerOp, RoutineOp, DepthFirstOp>(op) && !groupOf(op) &&
        !llvm::all_of(op->getResults(), isEmpty)) {
      StringRef kind = isa<DepthFirstOp>(op) ? "fused" : op->getName().stripDialect();
      names.insert({op, (kind + "_" + Twine(names.size())).str()});
    }
  });
  return names;
}

std::string operationAlgorithm(Operation *op) {
  if (auto group = dyn_cast<DepthFirstOp>(op))
    return llvm::join(llvm::map_to_vector(group.getLayers(), operationAlgorithm), "+");
  return groupOf(op) && isa<ReduceOp>(op) ? "reduce" : manifestNameOf(algorithmOf(op), op);
}

static std::string describeTensors(ValueRange tensors) {
  std::string text;
  llvm::raw_string_ostream out(text);
  llvm::interleaveComma(tensors, out, [&](Value tensor) {
    out << typeOf(tensor).getElementType() << "[";
    llvm::interleave(shapeOf(tensor), out, ",");
    out << "]";
  });
  return text;
}

std::string operationShapes(Operation *op) {
  return describeTensors(tensorsUsedBy(op)) + " -> " + describeTensors(op->getResults());
}

} // namespace castnn

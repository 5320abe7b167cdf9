// Which operations of a model get kernels, and what manifests and reports call them.
#include "compiler/generate/OperationNames.h"

#include "dialects/graph/GraphOps.h"

using namespace mlir;

namespace castnn {

llvm::MapVector<Operation *, std::string> nameOperations(Operation *model) {
  llvm::MapVector<Operation *, std::string> names;
  auto isEmpty = [](Value result) { return graph::typeOf(result).getNumElements() == 0; };
  model->walk([&](Operation *op) {
    if (isa<graph::ProducerOp, graph::RoutineOp>(op) && !llvm::all_of(op->getResults(), isEmpty))
      names.insert({op, (op->getName().stripDialect() + "_" + Twine(names.size())).str()});
  });
  return names;
}

} // namespace castnn

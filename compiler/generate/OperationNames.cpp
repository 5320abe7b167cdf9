#include "compiler/generate/OperationNames.h"

#include "compiler/generate/Backend.h"
#include "compiler/memory/Bands.h"
#include "compiler/rewrite/Graph.h"
#include "dialects/graph/GraphOps.h"

using namespace mlir;

namespace castnn {

llvm::MapVector<Operation *, std::string> nameOperations(Operation *model) {
  llvm::MapVector<Operation *, std::string> names;
  auto isEmpty = [](Value result) { return graph::typeOf(result).getNumElements() == 0; };
  model->walk([&](Operation *op) {
    if (isa<graph::ProducerOp, graph::RoutineOp>(op) && !llvm::all_of(op->getResults(), isEmpty) &&
        bandOf(op).front() == op) {
      StringRef kind = op->hasAttr(bandAttrName) ? "band" : op->getName().stripDialect();
      names.insert({op, (kind + "_" + Twine(names.size())).str()});
    }
  });
  return names;
}

Location operationLocation(Operation *op) {
  Location location = op->getLoc();
  SmallVector<Operation *> band = bandOf(op);
  for (Operation *member : llvm::drop_begin(band))
    location = joinLocations(location, member->getLoc());
  return location;
}

std::string operationAlgorithm(Operation *op) {
  auto nameOf = [&](Operation *member) {
    return member != op && isa<graph::ReduceOp>(member) ? "reduce" : selectedAlgorithm(member);
  };
  return llvm::join(llvm::map_to_vector(bandOf(op), nameOf), "+");
}

} // namespace castnn

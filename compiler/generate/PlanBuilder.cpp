#include "compiler/generate/PlanBuilder.h"

using namespace mlir;

namespace castnn {

PlanBuilder::PlanBuilder(Operation *plan)
    : plan(plan), stepBuilder(OpBuilder::atBlockEnd(&plan->getRegion(0).front())) {}

static size_t structuralHash(func::FuncOp kernel) {
  llvm::hash_code hash = hash_value(kernel.getFunctionType());
  kernel.getBody().walk(
      [&](Operation *op) { hash = llvm::hash_combine(hash, op->getName(), op->hashProperties()); });
  return hash;
}

static bool areTwins(func::FuncOp first, func::FuncOp second) {
  return first.getArgAttrsAttr() == second.getArgAttrsAttr() &&
         first->getDiscardableAttrDictionary() == second->getDiscardableAttrDictionary() &&
         OperationEquivalence::isRegionEquivalentTo(&first.getBody(), &second.getBody(),
                                                    OperationEquivalence::IgnoreLocations);
}

func::FuncOp PlanBuilder::adopt(func::FuncOp kernel) {
  size_t hash = structuralHash(kernel);
  for (auto &[key, earlier] : llvm::make_range(kernelsByHash.equal_range(hash))) {
    if (areTwins(earlier, kernel)) {
      kernel.erase();
      return earlier;
    }
  }
  kernel.setName((kernel.getName() + "_" + Twine(kernelsByHash.size())).str());
  OpBuilder(plan).insert(kernel);
  kernelsByHash.emplace(hash, kernel);
  return kernel;
}

} // namespace castnn

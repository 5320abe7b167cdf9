// Finds what a value depends on, and runs that much of the graph.
#include "compiler/evaluate/Evaluator.h"

#include "compiler/evaluate/Interpreter.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// About four seconds, or a gigabyte of results.
constexpr int64_t constantBudget = 4'500'000'000;

char FaultError::ID = 0;

void FaultError::log(llvm::raw_ostream &out) const {
  if (SmallVector<StringRef> nodes = nodeNames(location); !nodes.empty())
    out << llvm::join(nodes, ", ") << ": ";
  switch (fault) {
  case Fault::IndexOutOfRange: out << "an index is out of range"; break;
  case Fault::BoundExceeded: out << "a size exceeds its bound"; break;
  case Fault::InvalidValue: out << "a value is invalid"; break;
  }
}

/// Calls `visit` on `last` and on each op that it needs, those first, skipping any that `isDone`.
/// Graphs are too deep for recursion. Stops when `visit` gives false.
static void visitInOrder(Operation *last, function_ref<bool(Operation *)> isDone,
                         function_ref<bool(Operation *)> visit) {
  SmallVector<std::pair<Operation *, bool>> stack{{last, false}};
  while (!stack.empty()) {
    auto [op, isReady] = stack.pop_back_val();
    if (isDone(op))
      continue;
    if (isReady) {
      if (!visit(op))
        return;
      continue;
    }
    stack.emplace_back(op, true);
    for (Value tensor : tensorsUsedBy(op))
      if (Operation *producer = rootOf(tensor).getDefiningOp())
        stack.emplace_back(producer, false);
  }
}

bool Evaluator::isConstant(Value tensor) {
  auto known = [&](Value value) { return constantOps.lookup(rootOf(value).getDefiningOp()); };
  if (Operation *last = rootOf(tensor).getDefiningOp())
    visitInOrder(
        last, [&](Operation *op) { return constantOps.contains(op); },
        [&](Operation *op) {
          bool constant = llvm::all_of(tensorsUsedBy(op), known) && !dependsOnSizes(op);
          constantOps[op] = constant;
          return true;
        });
  return known(tensor);
}

llvm::Expected<HostTensor> Evaluator::evaluate(Value tensor) {
  if (!isConstant(tensor))
    return evaluationError(tensor.getLoc(), "the value is not known until the model runs");
  Interpreter interpreter(tensors, Budget(constantBudget));
  std::optional<llvm::Error> failure;
  visitInOrder(
      rootOf(tensor).getDefiningOp(),
      [&](Operation *op) { return isa<ConstantOp>(op) || tensors.contains(op->getResult(0)); },
      [&](Operation *op) {
        if (llvm::Error error = interpreter.run(op))
          failure = std::move(error);
        return !failure;
      });
  if (failure)
    return std::move(*failure);
  return interpreter.elementsOf(tensor);
}

void Evaluator::clear() {
  constantOps.clear();
  tensors.clear();
}

llvm::Expected<std::vector<ModelOutput>> runModel(func::FuncOp model, ArrayRef<HostTensor> inputs,
                                                  TensorObserver observer) {
  auto typeOfInput = [](const HostTensor &input) -> Type { return input.type(); };
  if (!llvm::equal(llvm::map_range(inputs, typeOfInput), model.getArgumentTypes()))
    return llvm::createStringError("the inputs do not have the types and shapes of the model's");
  llvm::DenseMap<Value, HostTensor> tensors;
  return Interpreter(tensors, Budget(INT64_MAX), observer).run(model, inputs);
}

} // namespace castnn

#include "dialects/graph/Bindings.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;

namespace castnn::graph {

static bool isDataSymbol(const SizeExpr &size) {
  return size.asSymbol() && size.dependsOnData() && size.symbolRange().step == 1 &&
         size.min() >= INT32_MIN && size.max() <= INT32_MAX;
}

LogicalResult BindOp::verify() {
  ArrayRef<SizeExpr> sizes = getSizes().getValues();
  if (sizes.size() != 1 || !isDataSymbol(sizes[0]))
    return emitOpError("needs one data symbol, which fits 32 bits");
  return success();
}

LogicalResult DrawOp::verify() {
  auto holdsBits = [](const SizeExpr &size) {
    return isDataSymbol(size) && size.range() == SizeRange(0, INT32_MAX);
  };
  if (getSizes().getValues().size() != 2 || !llvm::all_of(getSizes().getValues(), holdsBits))
    return emitOpError("needs two data symbols of 31 bits");
  return success();
}

static SmallVector<unsigned> symbolsIn(ArrayRef<SizesAttr> lists) {
  SmallVector<unsigned> symbols;
  for (SizesAttr list : lists)
    for (const SizeExpr &size : list ? list.getValues() : ArrayRef<SizeExpr>())
      llvm::append_range(symbols, size.dataSymbols());
  return symbols;
}

static SmallVector<unsigned> symbolsOf(Operation *op) {
  auto box = op->getAttrOfType<BoxAttr>(boxAttrName);
  return symbolsIn({sizesOf(op), box ? box.getSizes() : nullptr});
}

Bindings::Bindings(Operation *scope) {
  scope->walk([&](Operation *op) {
    if (bindsSymbols(op))
      for (unsigned symbol : symbolsOf(op))
        binders.try_emplace(symbol, op);
  });
}

bool Bindings::isBoundAt(unsigned symbol, Operation *op) const {
  Operation *binder = binders.lookup(symbol);
  Operation *ancestor = binder ? binder->getBlock()->findAncestorOpInBlock(*op) : nullptr;
  return ancestor && binder->isBeforeInBlock(ancestor);
}

bool Bindings::areNamedBy(Operation *op) const {
  auto isOwn = [&](unsigned symbol) { return binders.contains(symbol); };
  auto find = [&](Operation *inner) {
    return llvm::any_of(symbolsOf(inner), isOwn) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return !binders.empty() && op->walk(find).wasInterrupted();
}

Box Bindings::knownAt(Operation *op, const Box &box) const {
  std::vector<Box::Axis> axes = box.axes();
  for (Box::Axis &axis : axes)
    axis.size = axis.size.upperBound([&](unsigned symbol) { return isBoundAt(symbol, op); });
  return Box(axes);
}

LogicalResult verifyBindings(Operation *model) {
  const Bindings bindings(model);
  auto check = [&](Operation *op, ArrayRef<unsigned> symbols) -> WalkResult {
    for (unsigned symbol : symbols)
      if (bindings.isBoundAt(symbol, op) == bindsSymbols(op))
        return op->emitOpError(bindsSymbols(op) ? "binds again" : "needs an earlier binding of")
               << " the symbol d" << symbol - firstDataSymbol;
    return WalkResult::advance();
  };
  auto function = cast<FunctionOpInterface>(model);
  for (unsigned number = 0; number < function.getNumResults(); ++number)
    if (PortAttr port = outputPort(model, number))
      if (check(&function.front().back(), symbolsIn({port.getSizes(), port.getAbsent()}))
              .wasInterrupted())
        return failure();
  return failure(
      model->walk([&](Operation *op) { return check(op, symbolsOf(op)); }).wasInterrupted());
}

} // namespace castnn::graph

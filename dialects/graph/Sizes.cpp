// The attributes that hold sizes which vary, and what they mean on each op.
#include "dialects/graph/GraphOps.h"
#include "runtime/castnn_layout.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace castnn::graph {

void SizesAttr::print(AsmPrinter &printer) const {
  printer << "<";
  llvm::interleaveComma(getValues(), printer, [&](const SizeExpr &size) {
    size.varies() ? printer.printString(size.str()) : void(printer << size.str());
  });
  printer << ">";
}

Attribute SizesAttr::parse(AsmParser &parser, Type) {
  SizeExprs sizes;
  auto parseOne = [&]() -> ParseResult {
    SMLoc place = parser.getCurrentLocation();
    std::string text;
    if (int64_t number = 0; failed(parser.parseOptionalString(&text))) {
      ParseResult parsed = parser.parseInteger(number);
      sizes.emplace_back(number);
      return parsed;
    }
    std::optional<SizeExpr> size = SizeExpr::parse(text);
    if (!size)
      return parser.emitError(place, "expected a size, such as \"2 * s0<1..8> + 1\"");
    sizes.push_back(*size);
    return success();
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater, parseOne))
    return {};
  return get(parser.getContext(), sizes);
}

static bool liesWithin(ArrayRef<SizeExpr> sizes, ArrayRef<int64_t> bounds) {
  return llvm::equal(sizes, bounds, [](const SizeExpr &size, int64_t bound) {
    SizeRange range = size.range();
    return range.low >= 0 && range.high <= bound;
  });
}

LogicalResult verifySizes(Operation *op, SizesAttr sizes, ArrayRef<int64_t> bounds) {
  if (sizes && !liesWithin(sizes.getValues(), bounds))
    return op->emitOpError("needs sizes between 0 and the bounds [") << bounds << "]";
  return success();
}

LogicalResult BoxAttr::verify(ErrorEmitter emitError, DenseI64ArrayAttr dims,
                              DenseI64ArrayAttr bounds, SizesAttr sizes) {
  int64_t last = -1;
  auto follows = [&](int64_t dim) {
    int64_t step = dim - std::exchange(last, dim);
    return dim >= 0 && (step == 0 || step == 1);
  };
  if (dims.size() != bounds.size() || !llvm::all_of(dims.asArrayRef(), follows) ||
      !liesWithin(sizes.getValues(), bounds))
    return emitError() << "a box's axes go through the dimensions in order, each within its bound";
  return success();
}

LogicalResult RequirementAttr::verify(ErrorEmitter emitError, SizesAttr margin, StringAttr) {
  if (margin.getValues().size() != 1)
    return emitError() << "a requirement has one margin";
  return success();
}

LogicalResult SizeOp::verify() {
  ArrayRef<SizeExpr> sizes = getSizes().getValues();
  if (sizes.size() != 1 || sizes[0].min() < INT32_MIN || sizes[0].max() > INT32_MAX)
    return emitOpError("needs one size, which fits 32 bits");
  return success();
}

SizesAttr sizesOf(Operation *op) {
  return dyn_cast_if_present<SizesAttr>(op->getInherentAttr("sizes").value_or(nullptr));
}

static Shape limitedBounds(Operation *op) {
  return llvm::TypeSwitch<Operation *, Shape>(op)
      .Case([](MapOp map) { return Shape(shapeOf(map)); })
      .Case([](ReduceOp reduce) { return Shape(reduce.getExtents()); })
      .Case([](RoutineOp routine) { return Shape(routine.getTasks()); })
      .Case([](LoopOp loop) { return Shape{loop.getTripsAttr().getInt()}; })
      .Case<ConvOp, PoolOp>(
          [](auto window) { return Shape(shapeOf(window.getInput()).drop_front().drop_back()); })
      .Case([](AttentionOp attention) { return Shape(shapeOf(attention.getKey()).take_back()); })
      .Default([](Operation *rows) { return Shape(shapeOf(rows->getOperand(0)).take_back()); });
}

Box limitsOf(Operation *op) {
  SizesAttr sizes = sizesOf(op);
  return Box(limitedBounds(op), sizes ? sizes.getValues() : ArrayRef<SizeExpr>());
}

LogicalResult verifyLimits(Operation *op) {
  return sizesOf(op) ? verifySizes(op, sizesOf(op), limitedBounds(op)) : success();
}

Box boxOf(Operation *op) {
  auto box = op->getAttrOfType<BoxAttr>(boxAttrName);
  if (isa<RoutineOp>(op) || (isa<MapOp>(op) && sizesOf(op)))
    return limitsOf(op);
  if (!box)
    return Box(shapeOf(op->getResult(0)));
  std::vector<Box::Axis> axes;
  for (auto [dim, bound, size] : llvm::zip_equal(
           box.getDims().asArrayRef(), box.getBounds().asArrayRef(), box.getSizes().getValues()))
    axes.push_back({dim, bound, size});
  return Box(axes);
}

Box boxOfPort(PortAttr port, Value tensor) {
  if (!port || !port.getSizes())
    return Box(shapeOf(tensor));
  ArrayRef<SizeExpr> sizes = port.getSizes().getValues();
  if (!port.getShape())
    return Box(shapeOf(tensor), sizes);
  int64_t length = shapeOf(tensor).front();
  auto bits =
      static_cast<int64_t>(castnn_runtime::elementBits(static_cast<int32_t>(port.getDtype())));
  bool isPacked = bits % 8 != 0;
  return Box(length,
             min(isPacked ? ceilDiv(productOf(sizes) * bits, 8) : productOf(sizes), length));
}

template <typename Op>
static Box windowInput(Op op, ArrayRef<int64_t> taps) {
  Box limits = limitsOf(op);
  Box outputs = boxOf(op);
  SizeExprs sizes;
  for (const auto &[dim, bound, limit] : limits.axes()) {
    SizeExpr reach = (outputs.size(dim + 1) - 1) * op.getStrides()[dim] +
                     (taps[dim] - 1) * op.getDilations()[dim] + 1 - op.getPads()[dim];
    sizes.push_back(limit.varies() || outputs.slice(dim + 1, dim + 2).isFull()
                        ? limit
                        : clamp(reach, 0, bound));
  }
  return Box(limits.shape(), sizes);
}

Box windowInputOf(Operation *op) {
  if (auto conv = dyn_cast<ConvOp>(op))
    return windowInput(conv, shapeOf(conv.getFilter()).drop_front());
  return windowInput(cast<PoolOp>(op), cast<PoolOp>(op).getWindow());
}

void setBox(Operation *op, const Box &box) {
  op->removeAttr(boxAttrName);
  if (box.isFull())
    return;
  Shape dims;
  Shape bounds;
  SizeExprs sizes;
  for (const Box::Axis &axis : box.axes()) {
    dims.push_back(axis.dim);
    bounds.push_back(axis.bound);
    sizes.push_back(axis.size);
  }
  MLIRContext *context = op->getContext();
  op->setAttr(boxAttrName, BoxAttr::get(context, DenseI64ArrayAttr::get(context, dims),
                                        DenseI64ArrayAttr::get(context, bounds),
                                        SizesAttr::get(context, sizes)));
}

SizesAttr varyingSizes(MLIRContext *context, ArrayRef<SizeExpr> sizes) {
  bool varies = llvm::any_of(sizes, [](const SizeExpr &size) { return size.varies(); });
  return varies ? SizesAttr::get(context, sizes.vec()) : nullptr;
}

bool dependsOnSizes(Operation *op) {
  auto find = [](Operation *inner) {
    return sizesOf(inner) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return op->walk(find).wasInterrupted();
}

bool hasVaryingSizes(Operation *model) {
  auto varies = [&](unsigned number) {
    PortAttr port = inputPort(model, number);
    return port && port.getSizes();
  };
  return llvm::any_of(llvm::seq(cast<FunctionOpInterface>(model).getNumArguments()), varies) ||
         dependsOnSizes(model);
}

} // namespace castnn::graph

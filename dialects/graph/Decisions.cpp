// Verifies the attributes that Decisions.h declares.
#include "dialects/graph/Annotations.h"
#include "dialects/graph/GraphOps.h"
#include "dialects/graph/Planar.h"
#include "dialects/graph/PortParts.h"
#include "dialects/graph/TreeOps.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;

namespace castnn::graph {
namespace {

struct Declaration {
  StringLiteral name;
  /// What the value must be, and on what.
  StringLiteral form;
  bool (*hasForm)(Operation *op, Attribute value);
  /// What else must hold.
  LogicalResult (*verify)(Operation *op) = nullptr;
};

template <typename Value, typename... Ops>
bool isOn(Operation *op, Attribute value) {
  return isa<Value>(value) && isa<Ops...>(op);
}

bool isAlgorithmOf(Algorithm algorithm, Operation *op) {
  switch (algorithm) {
  case Algorithm::Plain: return true;
  case Algorithm::Tiled: return isa<MatMulOp, TreesOp>(op);
  // On OpenCL a matmul shares the implicit GEMM of convolutions.
  case Algorithm::Direct: return isa<ConvOp, MatMulOp>(op);
  case Algorithm::Window: return isa<PoolOp>(op);
  case Algorithm::Rows:
  case Algorithm::WorkGroup: return isa<SoftmaxOp, NormOp>(op);
  case Algorithm::Attention: return isa<AttentionOp>(op);
  default: return isa<ConvOp>(op);
  }
}

LogicalResult verifyAlgorithm(Operation *op) {
  Algorithm algorithm = algorithmOf(op);
  if (!isAlgorithmOf(algorithm, op))
    return op->emitOpError("cannot have the algorithm ") << nameOf(algorithm);
  if (isWinograd(algorithm) && isExact(op) && !zeroPointOf(op))
    return op->emitOpError("must be exact, which Winograd's algorithm is not");
  return success();
}

LogicalResult verifySchedule(Operation *op) {
  if (!scheduleOf(op).suits(op))
    return op->emitOpError("has a schedule for another algorithm; remove it to get the default");
  return success();
}

bool hasReasons(Operation *op, Attribute value) {
  return isOn<DictionaryAttr, ProducerOp>(op, value) &&
         llvm::all_of(cast<DictionaryAttr>(value),
                      [](NamedAttribute reason) { return isa<StringAttr>(reason.getValue()); });
}

bool hasPlaces(Operation *op, Attribute value) {
  return isOn<ArrayAttr, ProducerOp, RoutineOp, ConcatOp, IfOp, LoopOp, DepthFirstOp>(op, value) &&
         cast<ArrayAttr>(value).size() == op->getNumResults() &&
         llvm::all_of(cast<ArrayAttr>(value), llvm::IsaPred<PlaceAttr>);
}

LogicalResult verifyPlaces(Operation *op) {
  auto places = op->getAttrOfType<ArrayAttr>(placesAttrName).getAsRange<PlaceAttr>();
  for (auto [result, place] : llvm::zip_equal(op->getResults(), places))
    if (place.getStrides().size() != typeOf(result).getRank())
      return op->emitOpError("needs a stride for each dimension in its place");
  return success();
}

bool hasBufferStarts(Operation *op, Attribute value) {
  auto starts = dyn_cast<DenseI64ArrayAttr>(value);
  return starts && starts.size() == op->getNumResults() && op->hasAttr(placesAttrName);
}

LogicalResult verifyBox(Operation *op) {
  if (ArrayRef<int64_t>(boxOf(op).shape()) != shapeOf(op->getResult(0)))
    return op->emitOpError("needs a box of its result's shape");
  return success();
}

bool hasRequirements(Operation *op, Attribute value) {
  return isOn<ArrayAttr, FunctionOpInterface>(op, value) &&
         llvm::all_of(cast<ArrayAttr>(value), llvm::IsaPred<RequirementAttr>);
}

LogicalResult verifyDecoder(Operation *op) {
  DecoderAttr decoder = decoderOf(op);
  ArrayRef<SizeExpr> length = decoder.getLength().getValues();
  if (length.size() != 1 || decoder.getTokens().getValues().size() != 1 ||
      (length[0] != 0 && !length[0].asSymbol()))
    return op->emitOpError("needs one number of tokens, and a length that is a symbol or 0");
  auto model = cast<FunctionOpInterface>(op);
  auto ports = [&](unsigned count, auto stateOf) {
    return llvm::count_if(llvm::seq(count), [&](unsigned number) { return !stateOf(op, number); });
  };
  if (decoder.getPerToken().size() !=
      ports(model.getNumArguments(), inputState) + ports(model.getNumResults(), outputState))
    return op->emitOpError("needs a per_token flag for each input and output");
  return success();
}

/// `later` is the state of the next argument or result, or `attribute`'s own after the last.
LogicalResult verifyState(Operation *op, NamedAttribute attribute, Type type, StateAttr later) {
  auto state = dyn_cast<StateAttr>(attribute.getValue());
  ArrayRef<int64_t> shape = cast<ShapedType>(type).getShape();
  if (!state || !later || !decoderOf(op) || state.getShape().asArrayRef() != shape)
    return op->emitOpError("may have states only as a decoder, after its ports, in their shapes");
  if (std::optional<int64_t> axis = state.getTokenAxis();
      axis && (*axis < 0 || *axis >= std::ssize(shape)))
    return op->emitOpError("has a state whose token axis is none of its axes");
  return success();
}

constexpr Declaration declarations[] = {
    {targetAttrName, "a #graph.target, on a module", isOn<TargetAttr, ModuleOp>},
    {smallWeightsAttrName, "a unit, on a module", isOn<UnitAttr, ModuleOp>},
    {elidedWeightsAttrName, "a unit, on a module", isOn<UnitAttr, ModuleOp>},
    {inputPartsAttrName, "a dictionary of [whole, role, axis], on a module", hasParts},
    {outputPartsAttrName, "a dictionary of [whole, role, axis], on a module", hasParts},
    {metadataAttrName, "a dictionary of texts, a version and properties, on a module", isMetadata},
    {stringsAttrName, "an array of strings, on a module", areKnownStrings},
    {labelsAttrName, "a dictionary of arrays of strings or integers, on a module", areLabels},
    {mapsAttrName, "a dictionary of strings, on a module", areMaps},
    {exactAttrName, "a unit, on an op that computes a tensor", isOn<UnitAttr, ProducerOp>},
    {denormalsAttrName, "a unit",
     [](Operation *, Attribute value) { return isa<UnitAttr>(value); }},
    {algorithmAttrName, "a #graph.algorithm, on an op that computes a tensor",
     isOn<AlgorithmAttr, ProducerOp>, verifyAlgorithm},
    {scheduleAttrName, "a target's schedule, on an op that computes a tensor",
     isOn<Schedule, ProducerOp, DepthFirstOp>, verifySchedule},
    {planarAttrName, "a unit, on a convolution or a pool", isOn<UnitAttr, ConvOp, PoolOp>},
    {rejectedAttrName, "a dictionary of strings, on an op that computes a tensor", hasReasons},
    {scheduleNameAttrName, "a string, on an op that computes a tensor",
     isOn<StringAttr, ProducerOp, DepthFirstOp>},
    {placesAttrName, "a #graph.place for each result, on an op that is no view or constant",
     hasPlaces, verifyPlaces},
    {bufferStartsAttrName, "an offset for each result, on an op with places", hasBufferStarts},
    {boxAttrName, "a #graph.box, on an op that computes a tensor", isOn<BoxAttr, ProducerOp>,
     verifyBox},
    {atBoundAttrName, "a unit, on an op that computes a tensor",
     isOn<UnitAttr, ProducerOp, RoutineOp>},
    {requirementsAttrName, "an array of #graph.requirement, on a function", hasRequirements},
    {decoderAttrName, "a #graph.decoder, on a function", isOn<DecoderAttr, FunctionOpInterface>,
     verifyDecoder},
    {arenaBytesAttrName, "an integer, on a function", isOn<IntegerAttr, FunctionOpInterface>},
    {peakLiveBytesAttrName, "an integer, on a function", isOn<IntegerAttr, FunctionOpInterface>},
};

} // namespace

LogicalResult GraphDialect::verifyOperationAttribute(Operation *op, NamedAttribute attribute) {
  StringRef name = attribute.getName();
  const auto *declared =
      llvm::find_if(declarations, [&](const Declaration &entry) { return entry.name == name; });
  if (declared == std::end(declarations))
    return op->emitOpError("has the unknown attribute ") << name;
  if (!declared->hasForm(op, attribute.getValue()))
    return op->emitOpError("has a wrong ") << name << ", which must be " << declared->form;
  return declared->verify ? declared->verify(op) : success();
}

/// An input that is state may lie in its output, and nowhere else.
static LogicalResult verifyInputPlace(FunctionOpInterface model, unsigned number,
                                      Attribute places) {
  MLIRContext *context = model.getContext();
  std::optional<int64_t> output = stateOutputOf(model, number);
  auto type = dyn_cast<RankedTensorType>(model.getArgumentTypes()[number]);
  if (output && *output >= 0 && type) {
    auto strides = DenseI64ArrayAttr::get(context, denseStrides(type.getShape()));
    Attribute place = PlaceAttr::get(context, MemorySpace::Output, *output, 0, strides);
    if (places == ArrayAttr::get(context, place))
      return success();
  }
  return model->emitOpError("may place an argument only in the output that is its state");
}

LogicalResult GraphDialect::verifyRegionArgAttribute(Operation *op, unsigned, unsigned number,
                                                     NamedAttribute attribute) {
  auto model = cast<FunctionOpInterface>(op);
  if (attribute.getName() == stateAttrName)
    return verifyState(op, attribute, model.getArgumentTypes()[number],
                       inputState(op, std::min(number + 1, model.getNumArguments() - 1)));
  if (attribute.getName() == placesAttrName)
    return verifyInputPlace(model, number, attribute.getValue());
  auto port = dyn_cast<PortAttr>(attribute.getValue());
  if (attribute.getName() != portAttrName || !port)
    return op->emitOpError("may give an argument only a graph.port or a graph.state");
  if (std::optional<int64_t> state = port.getState())
    if (*state < 0 || *state >= model.getNumResults() ||
        model.getResultTypes()[*state] != model.getArgumentTypes()[number])
      return op->emitOpError("has an argument whose state is no result of its type");
  auto isPlain = [](const SizeExpr &size) { return !size.varies() || size.asSymbol(); };
  if (port.getSizes() && !llvm::all_of(port.getSizes().getValues(), isPlain))
    return op->emitOpError("has an argument with a size that is no multiple of a symbol");
  return verifySizes(op, port.getSizes(),
                     cast<ShapedType>(model.getArgumentTypes()[number]).getShape());
}

LogicalResult GraphDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned number,
                                                        NamedAttribute attribute) {
  auto model = cast<FunctionOpInterface>(op);
  auto type = cast<ShapedType>(model.getResultTypes()[number]);
  if (attribute.getName() == stateAttrName)
    return verifyState(op, attribute, type,
                       outputState(op, std::min(number + 1, model.getNumResults() - 1)));
  auto port = dyn_cast<PortAttr>(attribute.getValue());
  if (attribute.getName() != portAttrName || !port)
    return op->emitOpError("may give a result only a graph.port or a graph.state");
  if (port.getAbsent() && (port.getAbsent().getValues().size() != 1 || !port.getShape()))
    return op->emitOpError("has a result whose rank varies, which needs a shape and one mask");
  return verifySizes(op, port.getSizes(), port.shapeOr(type.getShape()));
}

LogicalResult PlaceAttr::verify(function_ref<InFlightDiagnostic()> emitError, MemorySpace space,
                                int64_t index, int64_t offset, DenseI64ArrayAttr) {
  if (space > MemorySpace::Arena || index < 0 || offset < 0)
    return emitError()
           << "a tensor lies in an input, an output, a state or the arena, at no negative offset";
  return success();
}

} // namespace castnn::graph

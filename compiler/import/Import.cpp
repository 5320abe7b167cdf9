// Builds the model's function: its arguments, its body and its results.
#include "compiler/import/Import.h"

#include "compiler/import/Annotate.h"
#include "compiler/import/CallerAdvice.h"
#include "compiler/import/GraphImporter.h"
#include "compiler/import/ValidRanges.h"
#include "compiler/import/control/Branches.h"
#include "compiler/import/control/CompositeInputs.h"
#include "compiler/import/control/CompositeOutputs.h"
#include "compiler/import/control/FlatOutput.h"
#include "compiler/import/decoder/DecoderBuilder.h"
#include "compiler/import/onnx/BlockedLayout.h"
#include "compiler/import/onnx/CallerValues.h"
#include "compiler/import/onnx/Inputs.h"
#include "compiler/import/onnx/Limits.h"
#include "compiler/import/onnx/StatePairs.h"
#include "compiler/import/onnx/Versions.h"
#include "compiler/import/tensors/LargeScores.h"
#include "dialects/graph/Bindings.h"
#include "dialects/graph/PortParts.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace castnn::onnx {
namespace {

Error checkPort(DType dtype, const Sizes &sizes) {
  if (bitsOf(dtype) < 8 && sizes.isBounded())
    return makeError("its sizes vary, which those of a tensor of {0} cannot", nameOf(dtype));
  if (std::ssize(sizes) > maxArgumentRank)
    return makeError("it has rank {0}, but inputs and outputs may have at most {1}", sizes.size(),
                     maxArgumentRank);
  return Error::success();
}

/// Removes what no result needs; most of it is shape arithmetic that has been folded.
void removeDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (op.use_empty() && !op.hasTrait<OpTrait::IsTerminator>() && !graph::bindsSymbols(&op))
      op.erase();
    else if (isa<graph::IfOp, graph::LoopOp>(op))
      for (Region &region : op.getRegions())
        removeDeadOps(region.front());
  }
}

/// Operators check their results, but a tensor within one may be larger.
Error checkAllSizes(func::FuncOp function) {
  std::string problem;
  function.walk([&](graph::ProducerOp op) {
    if (Error error = checkScoresShape(op.getTensorType().getShape()))
      problem = llvm::toString(errorAt(
          "node '" + llvm::join(graph::nodeNames(op.getLoc()), "") + "'", std::move(error)));
  });
  return problem.empty() ? Error::success() : llvm::createStringError(problem);
}

/// Whether no input has an element, or some output has none.
bool isEmptyModel(ArrayRef<Input> inputs, const Results &outputs) {
  return llvm::all_of(inputs, [](const Input &input) { return product(input.shape()) == 0; }) ||
         llvm::any_of(outputs, [](const Datum &output) {
           const auto *x = std::get_if<Tensor>(&output);
           return x && x->elementCount() == 0;
         });
}

class ModelImporter {
public:
  ModelImporter(const Model &model, StringRef path, const ImportOptions &options,
                ValidRanges &ranges, DecoderInterface *interface, ModuleOp module)
      : model(model), options(options), ranges(ranges),
        inputGraph(interface ? interface->remaining : model.graph),
        state{OpBuilder::atBlockEnd(module.getBody())}, importer(model, path, state),
        frame{&model.opsets}, scope{frame},
        outputNames(options.outputs.empty() ? namesOf(model.graph.outputs) : options.outputs) {
    state.symbols.options = &options;
    if (!interface || !options.decoder)
      return;
    decoder = std::make_unique<DecoderBuilder>(*interface, *options.decoder, state);
    outputNames = decoder->outputNames();
    importer.inspect = std::bind_front(&DecoderBuilder::inspect, decoder.get());
  }

  /// The error may be a list.
  Error run();
  const std::set<std::string> &remarks() const { return remarkList; }
  ArrayRef<Requirement> requirements() const { return state.requirements; }
  bool hasLearntOfCaches() const { return decoder && decoder->hasLearnt(); }

private:
  Error build(const Schedule &order);
  TensorBuilder builderFor(StringRef name) {
    return {state, NameLoc::get(state.ir.getStringAttr(name))};
  }
  ModuleOp module() { return function->getParentOfType<ModuleOp>(); }
  NamedAttrList describe(StringRef name, DType dtype, const SizeExprs &sizes, bool isFlat,
                         const SizeExpr &absentAxes = 0);
  Expected<Tensor> addArgument(StringRef name, DType dtype, const Sizes &sizes);
  Expected<Tensor> addCameraArgument(const Input &input, const CameraInput &camera);
  Expected<Tensor> addInput(const Input &input);
  Expected<Results> splitComposites(const Results &outputs);
  Error addOutput(StringRef name, const Datum &output);
  Error markState(StringRef input, StringRef output, const Results &outputs);
  Error reportDeclaredZeros(ArrayRef<Input> inputs, bool leavesEmptyModel);
  void describeArguments();
  void finishFunction();

  const Model &model;
  const ImportOptions &options;
  ValidRanges &ranges;
  /// Has the inputs that the caller passes.
  const Graph &inputGraph;
  BuildState state;
  GraphImporter importer;
  Frame frame;
  Scope scope;
  std::vector<std::string> outputNames;
  std::set<std::string> remarkList;
  std::unique_ptr<DecoderBuilder> decoder;

  func::FuncOp function;
  SmallVector<NamedAttrList> argumentAttributes;
  SmallVector<Value> results;
  SmallVector<NamedAttrList> resultAttributes;
};

NamedAttrList ModelImporter::describe(StringRef name, DType dtype, const SizeExprs &sizes,
                                      bool isFlat, const SizeExpr &absentAxes) {
  Shape bounds(llvm::map_range(sizes, std::mem_fn(&SizeExpr::max)));
  DenseI64ArrayAttr ownShape = isFlat ? state.ir.getDenseI64ArrayAttr(bounds) : nullptr;
  NamedAttrList attributes;
  attributes.set(graph::portAttrName,
                 graph::PortAttr::get(state.ir.getStringAttr(name), static_cast<int64_t>(dtype),
                                      ownShape, graph::varyingSizes(state.ir.getContext(), sizes),
                                      graph::varyingSizes(state.ir.getContext(), absentAxes)));
  return attributes;
}

Expected<Tensor> ModelImporter::addArgument(StringRef name, DType dtype, const Sizes &sizes) {
  if (dtype != DType::String)
    TRY(checkSupported(dtype));
  TRY(checkPort(dtype, sizes));
  Shape shape = sizes.bounds();
  TensorBuilder builder = builderFor(name);
  SizeExprs declared;
  for (const SizeExpr &size : sizes.exprs())
    declared.push_back(ranges.declared(size));
  argumentAttributes.push_back(describe(name, dtype, declared, bitsOf(dtype) < 8));
  Value stored =
      function.front().addArgument(builder.storedTypeOf(dtype, shape), builder.location());
  return builder.fromStored(stored, dtype, shape).withSizes(sizes);
}

Expected<Tensor> ModelImporter::addCameraArgument(const Input &input, const CameraInput &camera) {
  if (input.sizes.size() != 4 || input.sizes[1].varies() || !isFloat(input.dtype) || input.value)
    return makeError("--camera needs an N x C x H x W input of floats");
  TRY(checkSupported(input.dtype));
  TensorBuilder builder = builderFor(input.name);
  Sizes sizes = builder.sizesOf(input.sizes);
  int64_t channels = sizes[1].bound;
  Tensors operands = {
      TRY(addArgument(input.name, DType::UInt8, {sizes[0], sizes[2], sizes[3], channels}))};
  for (ArrayRef<double> numbers : {ArrayRef(camera.mean), ArrayRef(camera.scale)}) {
    if (numbers.size() != 1 && std::ssize(numbers) != channels)
      return makeError("--camera has a list of {0} numbers, but the input has {1} channels",
                       numbers.size(), channels);
    operands.push_back(builder.floatConstant(input.dtype, std::ssize(numbers), numbers));
  }
  Tensor pixels = TRY(builder.elementwise(input.dtype, operands, [](ArrayRef<Val> x) {
    return (convert(x[0], x[1].type()) - x[1]) * x[2];
  }));
  return builder.moveAxis(pixels, 3, 1);
}

Expected<Tensor> ModelImporter::addInput(const Input &input) {
  if (input.part && !input.value)
    graph::setPart(module(), graph::inputPartsAttrName, input.name, *input.part);
  if (auto camera = options.cameras.find(input.name); camera != options.cameras.end())
    return addCameraArgument(input, camera->second);
  TensorBuilder builder = builderFor(input.name);
  Sizes sizes = builder.sizesOf(input.sizes);
  if (!input.value)
    return addArgument(input.name, input.dtype, sizes);
  return builder.broadcast(TRY(builder.constant(*input.value)), sizes);
}

/// Gives a value for each port, and makes `outputNames` the ports' names.
Expected<Results> ModelImporter::splitComposites(const Results &outputs) {
  Results values;
  const std::vector<std::string> names = std::exchange(outputNames, {});
  for (auto [output, name] : llvm::zip_first(outputs, names)) {
    TensorBuilder builder = builderFor(name);
    auto declared = std::ranges::find(model.graph.outputs, name, &ValueInfo::name);
    DType dtype = declared == model.graph.outputs.end() ? DType::Undefined : declared->dtype;
    for (const OutputPort &port :
         TRY(errorAt("output '" + name + "'", portsOfOutput(builder, name, output, dtype)))) {
      if (port.part &&
          llvm::count(names, name) + (port.name == name ? 0 : llvm::count(names, port.name)) > 1)
        return makeError("two outputs are called '{0}'; --output can leave one out", port.name);
      if (port.part)
        graph::setPart(module(), graph::outputPartsAttrName, port.name, *port.part);
      outputNames.push_back(port.name);
      values.push_back(port.value);
    }
  }
  return values;
}

Error ModelImporter::addOutput(StringRef name, const Datum &output) {
  TensorBuilder builder = builderFor(name);
  if (const auto *x = std::get_if<Tensor>(&output); x && bitsOf(x->dtype) >= 8) {
    TRY(checkPort(x->dtype, x->sizes()));
    results.push_back(builder.toStored(*x));
    resultAttributes.push_back(describe(name, x->dtype, x->sizes().exprs(), /*isFlat=*/false));
    return Error::success();
  }
  FlatOutput flat = TRY(flattenOutput(builder, output));
  results.push_back(builder.toStored(flat.elements));
  resultAttributes.push_back(
      describe(name, flat.elements.dtype, flat.sizes, /*isFlat=*/true, flat.absentAxes));
  return Error::success();
}

Error ModelImporter::markState(StringRef input, StringRef output, const Results &outputs) {
  auto portIn = [](const NamedAttrList &attributes) {
    return cast<graph::PortAttr>(attributes.get(graph::portAttrName));
  };
  const auto *argument = llvm::find_if(argumentAttributes, [&](const NamedAttrList &attributes) {
    return portIn(attributes).getName() == input;
  });
  size_t from = argument - argumentAttributes.begin();
  size_t to = llvm::find(outputNames, output) - outputNames.begin();
  if (from == argumentAttributes.size())
    return makeError("'{0}' is no input of the compiled model", input);
  if (to == outputNames.size())
    return makeError("the model has no output '{0}'; it has '{1}'", output,
                     llvm::join(outputNames, "', '"));
  if (graph::partOf(module(), graph::inputPartsAttrName, input) ||
      graph::partOf(module(), graph::outputPartsAttrName, output))
    return makeError("a state must be a tensor, and no part of a sequence or an optional");
  const auto &before = std::get<Tensor>(scope.values[input]);
  const auto *after = std::get_if<Tensor>(&outputs[to]);
  if (!after || function.getArgument(from).getType() != results[to].getType() ||
      before.dtype != after->dtype || before.sizes() != after->sizes())
    return makeError("the input is {0} and the output is {1}, but they must be the same",
                     before.str(), onnx::describe(outputs[to]));
  auto number = static_cast<int64_t>(to);
  for (const NamedAttrList &other : argumentAttributes)
    if (portIn(other).getState() == number)
      return makeError("'{0}' is already the state of another input", output);
  argumentAttributes[from].set(graph::portAttrName, portIn(*argument).withState(number));
  function.setArgAttrs(from, argumentAttributes[from]);
  return Error::success();
}

SmallVector<DictionaryAttr> dictionaries(MLIRContext *context, ArrayRef<NamedAttrList> lists) {
  return llvm::map_to_vector(
      lists, [&](const NamedAttrList &list) { return list.getDictionary(context); });
}

void ModelImporter::describeArguments() {
  function.setType(state.ir.getFunctionType(function.front().getArgumentTypes(), {}));
  function.setAllArgAttrs(dictionaries(function.getContext(), argumentAttributes));
}

/// Gives the function its results and its end, and puts the constants first in it.
void ModelImporter::finishFunction() {
  OpBuilder &ir = state.ir;
  Block &body = function.front();
  func::ReturnOp::create(ir, ir.getUnknownLoc(), results);
  function.setType(ir.getFunctionType(body.getArgumentTypes(), ValueRange(results).getTypes()));
  function.setAllResultAttrs(dictionaries(ir.getContext(), resultAttributes));
  if (decoder)
    decoder->finish(function);
  SmallVector<mlir::Attribute> requirements;
  for (const auto &[margin, reason, node] : state.requirements)
    requirements.push_back(graph::RequirementAttr::get(
        ir.getContext(), graph::SizesAttr::get(ir.getContext(), {margin}),
        ir.getStringAttr("node '" + llvm::join(graph::nodeNames(node), "") + "': " + reason)));
  if (!requirements.empty())
    function->setAttr(graph::requirementsAttrName, ir.getArrayAttr(requirements));
  body.getOperations().splice(body.begin(), state.constants->getOperations());
  state.constants->erase();
  removeDeadOps(body);
}

/// Some exporters write 0 for an unknown size. Where it leaves an empty model, the user has to say
/// which is meant.
Error ModelImporter::reportDeclaredZeros(ArrayRef<Input> inputs, bool leavesEmptyModel) {
  Error errors = Error::success();
  for (const Input &input : inputs) {
    if (!input.hasDeclaredZero)
      continue;
    std::string message = "input '" + input.name + "': " + adviceOnDeclaredZero(input);
    if (leavesEmptyModel)
      errors = llvm::joinErrors(std::move(errors), llvm::createStringError(message));
    else
      remarkList.insert(message);
  }
  return errors;
}

Error ModelImporter::build(const Schedule &order) {
  OpBuilder &ir = state.ir;
  function = func::FuncOp::create(ir, ir.getUnknownLoc(), "model", ir.getFunctionType({}, {}));
  ir.setInsertionPointToEnd(function.addEntryBlock());
  state.constants = function.addBlock();

  auto isNeeded = [&](StringRef name) {
    return options.outputs.empty() || order.sources.contains(name);
  };
  auto remark = [&](const std::string &message) { remarkList.insert(message); };
  std::vector<Input> inputs = TRY(resolveInputs(inputGraph, options, isNeeded, remark));
  state.requirements = ranges.exclusions();
  for (Input input : inputs) {
    for (SizeExpr &size : input.sizes)
      size = ranges.narrowed(size);
    scope.values[input.name] = TRY(errorAt("input '" + input.name + "'", addInput(input)));
  }
  describeArguments();
  TRY(assembleComposites(state, inputs, scope.values));
  if (decoder)
    TRY(decoder->addInputs(function, inputs, scope.values));

  Expected<Results> computed = importer.run(model.graph, order, scope, outputNames);
  if (Error error = refuseCallerValues(model.graph, outputNames, state.callerValues)) {
    llvm::consumeError(computed.takeError());
    return error;
  }
  if (Error error = reportDeclaredZeros(inputs, computed && isEmptyModel(inputs, *computed)))
    return llvm::joinErrors(computed.takeError(), std::move(error));
  Results outputs = TRY(std::move(computed));
  TRY(state.symbols.checkBounds());
  for (auto [name, output] : llvm::zip_equal(outputNames, outputs))
    output = decidedSide(builderFor(name), output);
  if (decoder)
    TRY(decoder->takePresents(outputs, remark));
  outputs = TRY(splitComposites(outputs));
  for (auto [output, name] : llvm::zip_equal(outputs, outputNames))
    TRY(errorAt("output '" + name + "'", addOutput(name, output)));
  for (const auto &[input, output] : options.states)
    TRY(errorAt("--state " + input + "=" + output, markState(input, output, outputs)));
  finishFunction();
  TRY(annotateModule(function, model, state.strings, outputNames, outputs));
  return checkAllSizes(function);
}

Error ModelImporter::run() {
  Schedule order = TRY(schedule(model.graph, outputNames));
  Error error = build(order);
  if (!error || hasLearntOfCaches())
    return error;
  // An operator in a branch that is never taken does no harm, so the list waits for a failure.
  if (importer.hasMetUnsupported()) {
    llvm::consumeError(std::move(error));
    error = Error::success();
  }
  for (const std::string &message : importer.unsupportedOperators(order))
    error = llvm::joinErrors(std::move(error), llvm::createStringError(message));
  return error;
}

} // namespace
} // namespace castnn::onnx

OwningOpRef<ModuleOp> castnn::importModel(StringRef path, const ImportOptions &given,
                                          MLIRContext &context) {
  // An import that fails has seen only some requirements, so the next may narrow the ranges
  // further.
  constexpr int mostRounds = 8;
  context.loadDialect<graph::GraphDialect, func::FuncDialect>();
  Location nowhere = UnknownLoc::get(&context);
  OwningOpRef<ModuleOp> module;
  auto import = [&]() -> llvm::Error {
    onnx::Model model = TRY(onnx::readModel(path));
    auto remark = [&](const std::string &message) {
      emitRemark(nowhere) << path << ": " << message;
    };
    if (std::optional<std::string> note = onnx::noteOnNewerVersions(model))
      remark(*note);
    TRY(onnx::resolveBlockedLayout(model, path, remark));
    ImportOptions options = given;
    std::optional<onnx::DecoderInterface> decoder;
    if (given.decoder)
      decoder = TRY(onnx::DecoderInterface::of(model.graph, given));
    if (decoder)
      options = TRY(decoder->optionsOf(given));
    TRY(onnx::takeCallerValues(model.graph, options));
    options.states = TRY(onnx::expandPatterns(model.graph, options.states));
    onnx::ValidRanges ranges;
    for (int round = 1;;) {
      module = ModuleOp::create(nowhere);
      onnx::ModelImporter importer(model, path, options, ranges, decoder ? &*decoder : nullptr,
                                   *module);
      llvm::Error error = importer.run();
      if (importer.hasLearntOfCaches() ||
          (round++ < mostRounds && ranges.narrow(importer.requirements()))) {
        llvm::consumeError(std::move(error));
        continue;
      }
      for (const std::string &message : importer.remarks())
        remark(message);
      return error;
    }
  };
  llvm::handleAllErrors(import(), [&](const llvm::ErrorInfoBase &error) {
    emitError(nowhere) << path << ": " << error.message();
    module = nullptr;
  });
  return module;
}

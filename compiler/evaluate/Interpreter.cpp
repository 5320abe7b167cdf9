// What each operation on tensors computes.
#include "compiler/evaluate/Interpreter.h"

#include "compiler/emit/Views.h"
#include "compiler/expand/Expand.h"
#include "runtime/castnn_random.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/Threading.h"

#include <mutex>
#include <thread>

using namespace mlir;
using namespace castnn::graph;
using llvm::Error;
using llvm::Expected;

namespace castnn {

using Tensors = Interpreter::Tensors;

/// Charged for each byte of a result, and for each trip of a loop.
constexpr int64_t workPerByte = 4;
constexpr int64_t workPerTrip = 10'000;
/// Fewer are not worth starting a thread for.
constexpr int64_t leastPositionsOfThread = 1 << 16;

/// The elements that `view` shows of `root`, which holds those of the tensor under it.
static HostTensor readThroughView(Value view, const HostTensor &root) {
  ArrayRef<int64_t> shape = shapeOf(view);
  Index offset = rootOffset(view);
  if (product(shape) == root.size() && offset == linearize(domainIndices(shape), shape))
    return root.reshaped(shape);

  // Moved as integers, so that no bit of a NaN changes.
  LaneFormat format(IntegerType::get(view.getContext(), 8 * elementBytes(root.elementType())));
  HostTensor result = HostTensor::zeros(typeOf(view));
  const char *from = root.bytes().data();
  char *to = result.mutableValues().data();
  Batches batches(shape);
  Steps steps;
  const Lane *offsets = batches.compile(offset, steps);
  Lane *lanes = batches.newColumn();
  for (int64_t size = root.size(); batches.next();) {
    runSteps(steps);
    format.gather(lanes, from, size, offsets, batches.count());
    format.store(to, batches.first(), lanes, batches.count());
  }
  return result;
}

HostTensor resized(const HostTensor &source, ArrayRef<int64_t> shape) {
  if (source.shape() == shape)
    return source;
  HostTensor result = HostTensor::zeros(source.type().clone(shape));
  ArrayRef<int64_t> common = source.size() < result.size() ? source.shape() : shape;
  int64_t bytes = elementBytes(source.elementType());
  for (int64_t first = 0; first < std::min(source.size(), result.size()); first += common.back()) {
    Indices at = delinearize(first, common);
    std::copy_n(source.bytes().data() + linearize(at, source.shape()).constant() * bytes,
                common.back() * bytes,
                result.mutableValues().data() + linearize(at, shape).constant() * bytes);
  }
  return result;
}

Box Interpreter::neededOf(Operation *op) const {
  return runsModel ? boxOf(op) : Box(shapeOf(op->getResult(0)));
}

int64_t Interpreter::sizeOf(const SizeExpr &size) const {
  return size.evaluate([&](const SizeExpr::Atom &atom) { return symbols.lookup(atom.symbol); });
}

void Interpreter::assume(const SizeExpr &size, int64_t value) {
  if (const SizeExpr::Atom *atom = size.asSymbol())
    symbols[atom->symbol] = value / size.symbolRange().step;
}

Shape Interpreter::hullOf(const Box &box) const {
  return Shape(llvm::map_range(llvm::seq(box.rank()), [&](int64_t dim) {
    return std::max<int64_t>(sizeOf(box.size(dim)), 0);
  }));
}

Error Interpreter::bind(BindOp op) {
  Expected<HostTensor> value = elementsOf(Value(op.getValue()));
  if (!value)
    return value.takeError();
  const SizeExpr::Atom &symbol = *op.getSizes().getValues().front().asSymbol();
  int64_t size = symbols[symbol.symbol] = value->integerAt(0);
  if (size > symbol.high && op.getBounded())
    return llvm::make_error<FaultError>(Fault::BoundExceeded, op.getLoc());
  bool isValid = size >= symbol.low && size <= symbol.high;
  auto model = op->getParentOfType<func::FuncOp>();
  if (auto requirements = model->getAttrOfType<ArrayAttr>(requirementsAttrName))
    for (auto requirement : requirements.getAsRange<RequirementAttr>()) {
      const SizeExpr &margin = requirement.getMargin().getValues().front();
      if (margin.dependsOnData() && margin.dataSymbols().back() == symbol.symbol)
        isValid &= sizeOf(margin) >= 0;
    }
  return isValid ? Error::success()
                 : llvm::make_error<FaultError>(Fault::InvalidValue, op.getLoc());
}

void Interpreter::draw(DrawOp op) {
  auto [low, high] = castnn_runtime::randomKey(/*seed=*/0, /*run=*/1, draws++);
  symbols[op.getSizes().getValues()[0].asSymbol()->symbol] = low;
  symbols[op.getSizes().getValues()[1].asSymbol()->symbol] = high;
}

bool Interpreter::canAllocate(Value tensor) {
  return budget.spend(tensorBytes(typeOf(tensor)), workPerByte);
}

HostTensor Interpreter::elementsOfRoot(Value root) {
  if (auto constant = root.getDefiningOp<ConstantOp>())
    return constantData(constant);
  return tensors.at(root);
}

Expected<HostTensor> Interpreter::elementsOf(Value tensor) {
  Value root = rootOf(tensor);
  if (root == tensor)
    return elementsOfRoot(root);
  if (!canAllocate(tensor))
    return Budget::exceeded();
  return readThroughView(tensor, elementsOfRoot(root));
}

Expected<Tensors> Interpreter::elementsOf(ValueRange values) {
  Tensors results;
  for (Value value : values)
    if (Error error = elementsOf(value).moveInto(results.emplace_back()))
      return error;
  return results;
}

Error Interpreter::run(Operation *op) {
  if (!isa<GraphDialect>(op->getDialect()) || isa<ViewOp, ConstantOp>(op))
    return Error::success();
  for (Value result : op->getResults()) {
    if (!LaneFormat::supports(typeOf(result).getElementType()))
      return evaluationError(op->getLoc(), "cannot evaluate a tensor of this type");
    if (!canAllocate(result))
      return Budget::exceeded();
  }
  Expected<Tensors> results = compute(op);
  if (!results)
    return results.takeError();
  for (auto [value, tensor] : llvm::zip_equal(op->getResults(), *results)) {
    tensors[value] = tensor;
    if (observer)
      observer(value, tensor);
  }
  return Error::success();
}

Expected<Tensors> Interpreter::run(Block &block, ArrayRef<HostTensor> arguments) {
  llvm::DenseMap<Value, Operation *> lastUser;
  for (Operation &op : block)
    for (Value tensor : tensorsUsedBy(&op))
      if (Value root = rootOf(tensor); root.getParentBlock() == &block)
        lastUser[root] = &op;

  for (auto [value, tensor] : llvm::zip_equal(block.getArguments(), arguments))
    tensors[value] = tensor;
  auto forgetBlock = llvm::scope_exit([&] {
    for (Value value : block.getArguments())
      tensors.erase(value);
    for (Operation &op : block)
      for (Value value : op.getResults())
        tensors.erase(value);
  });
  for (Operation &op : block.without_terminator()) {
    if (Error error = run(&op))
      return error;
    for (Value tensor : tensorsUsedBy(&op))
      if (lastUser.lookup(rootOf(tensor)) == &op)
        tensors.erase(rootOf(tensor));
  }
  return elementsOf(block.getTerminator()->getOperands());
}

Expected<std::vector<ModelOutput>> Interpreter::run(func::FuncOp model,
                                                    ArrayRef<HostTensor> inputs) {
  runsModel = true;
  Expected<Tensors> results = run(model.front(), inputs);
  if (!results)
    return results.takeError();
  std::vector<ModelOutput> outputs;
  for (auto [number, value, whole] : llvm::enumerate(yieldedBy(model.getBody()), *results)) {
    PortAttr port = outputPort(model, number);
    ModelOutput &output = outputs.emplace_back(resized(whole, hullOf(boxOfPort(port, value))));
    int64_t absent = port && port.getAbsent() ? sizeOf(port.getAbsent().getValues().front()) : 0;
    for (auto [axis, bound] : llvm::enumerate(port ? port.shapeOr(whole.shape()) : whole.shape()))
      if ((absent >> axis & 1) == 0)
        output.shape.push_back(port && port.getSizes() ? sizeOf(port.getSizes().getValues()[axis])
                                                       : bound);
  }
  return outputs;
}

Expected<Tensors> Interpreter::compute(Operation *op) {
  return llvm::TypeSwitch<Operation *, Expected<Tensors>>(op)
      .Case([&](ConcatOp concat) { return concatenate(concat); })
      .Case([&](MapOp map) { return produce(map, {}); })
      .Case([&](ReduceOp reduction) { return reduce(reduction); })
      .Case([&](RoutineOp sequential) { return routine(sequential); })
      .Case([&](BindOp binding) -> Expected<Tensors> {
        if (Error error = bind(binding))
          return error;
        return Tensors();
      })
      .Case([&](DrawOp drawing) {
        draw(drawing);
        return Tensors();
      })
      .Case([&](IfOp choice) { return branch(choice); })
      .Case([&](LoopOp repeated) { return loop(repeated); })
      .Default([&](Operation *) { return expand(cast<ProducerOp>(op)); });
}

Error Interpreter::interpret(Region &region, ArrayRef<int64_t> domain, int64_t rowLength,
                             function_ref<Error(RegionProgram &)> use) {
  // Finding a constant's elements may widen them, which the threads do once for all.
  std::mutex mutex;
  llvm::DenseMap<Value, HostTensor> found;
  auto lookup = [&](Value root) {
    std::scoped_lock lock(mutex);
    HostTensor &elements = found[root];
    return elements ? elements : elements = elementsOfRoot(root);
  };
  auto sizes = [&](const SizeExpr &size) { return sizeOf(size); };
  if (!runsModel || product(domain) < 2 * leastPositionsOfThread) {
    RegionProgram program(region, domain, lookup, sizes, budget);
    return use(program);
  }

  static const int64_t cores = llvm::hardware_concurrency().compute_thread_count();
  int64_t rows = product(domain) / rowLength;
  int64_t parts = std::min({cores, rows, product(domain) / leastPositionsOfThread});
  std::vector<std::optional<Error>> outcomes(parts);
  auto runPart = [&](int64_t part) {
    Budget own = budget;
    RegionProgram program(region, domain, lookup, sizes, own);
    program.keepTo(rows * part / parts * rowLength, rows * (part + 1) / parts * rowLength);
    outcomes[part] = use(program);
  };
  {
    std::vector<std::jthread> workers;
    for (int64_t part = 1; part < parts; ++part)
      workers.emplace_back(runPart, part);
    runPart(0);
  }
  // The first failure is the one that a single thread would meet.
  Error first = Error::success();
  for (std::optional<Error> &outcome : outcomes) {
    if (first)
      llvm::consumeError(std::move(*outcome));
    else
      first = std::move(*outcome);
  }
  return first;
}

Expected<Tensors> Interpreter::concatenate(ConcatOp op) {
  HostTensor result = HostTensor::zeros(op.getType());
  if (result.size() == 0)
    return Tensors{result};
  Expected<Tensors> pieces = elementsOf(op.getInputs());
  if (!pieces)
    return pieces.takeError();
  int64_t rows = product(result.shape().take_front(op.getAxis()));
  char *to = result.mutableValues().data();
  for (int64_t row = 0; row < rows; ++row) {
    for (const HostTensor &piece : *pieces) {
      int64_t length = std::ssize(piece.bytes()) / rows;
      to = std::copy_n(piece.bytes().data() + row * length, length, to);
    }
  }
  return Tensors{result};
}

Expected<Tensors> Interpreter::produce(ProducerOp op, ArrayRef<Lane> argument) {
  HostTensor result = HostTensor::zeros(op.getTensorType().clone(hullOf(neededOf(op))));
  LaneFormat format(result.elementType());
  char *elements = result.mutableValues().data();
  auto store = [&](const Lane *lanes, int64_t first, int64_t count) {
    format.store(elements, first, lanes, count);
  };
  if (Error error = interpret(op.getElementRegion(), result.shape(), 1,
                              [&](RegionProgram &program) { return program.run(argument, store); }))
    return error;
  return Tensors{resized(result, op.getTensorType().getShape())};
}

/// The primitives stand in front of `op` only while they run.
Expected<Tensors> Interpreter::expand(ProducerOp op) {
  Operation *before = op->getPrevNode();
  OpBuilder ir(op);
  Value result = expandToPrimitives(ir, op);
  llvm::SaveAndRestore unobserved(observer, TensorObserver());
  auto removePrimitives = llvm::scope_exit([&] {
    while (op->getPrevNode() != before) {
      tensors.erase(op->getPrevNode()->getResult(0));
      op->getPrevNode()->erase();
    }
  });
  Operation *first = before ? before->getNextNode() : &op->getBlock()->front();
  for (Operation *primitive = first; primitive != op; primitive = primitive->getNextNode())
    if (Error error = run(primitive))
      return error;
  return elementsOf(ValueRange(result));
}

Expected<Tensors> Interpreter::routine(RoutineOp op) {
  Expected<Tensors> results = elementsOf(op.getInits());
  if (!results)
    return results;
  for (HostTensor &init : *results)
    init = HostTensor::copyOf(init.type(), init.bytes().data());
  for (Value result : op.getResults().drop_front(results->size()))
    results->push_back(HostTensor::zeros(typeOf(result)));
  auto lookup = [&](Value root) {
    return isa<MemRefType>(root.getType()) ? (*results)[cast<BlockArgument>(root).getArgNumber()]
                                           : elementsOfRoot(root);
  };
  auto sizes = [&](const SizeExpr &size) { return sizeOf(size); };
  if (Error error =
          RegionProgram(op.getBody(), hullOf(limitsOf(op)), lookup, sizes, budget).run({}, nullptr))
    return error;
  return results;
}

Expected<Tensors> Interpreter::branch(IfOp op) {
  Expected<HostTensor> condition = elementsOf(Value(op.getCondition()));
  if (!condition)
    return condition.takeError();
  return run((condition->integerAt(0) ? op.getThenRegion() : op.getElseRegion()).front(), {});
}

Expected<Tensors> Interpreter::loop(LoopOp op) {
  Expected<Tensors> carried = elementsOf(op.getInits());
  for (int64_t trip = 0, trips = hullOf(limitsOf(op)).front(); carried && trip < trips; ++trip) {
    if (op.getConditional() && !carried->front().integerAt(0))
      break;
    if (!budget.spend(std::ssize(op.getBody().front().getOperations()), workPerTrip))
      return Budget::exceeded();
    carried = run(op.getBody().front(), *carried);
  }
  return carried;
}

} // namespace castnn

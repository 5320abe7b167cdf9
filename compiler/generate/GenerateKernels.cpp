// Walks a model whose memory is planned, and has a backend generate each of its operations.
#include "compiler/generate/Backend.h"

#include "compiler/generate/KernelBuilder.h"
#include "compiler/generate/OperationNames.h"
#include "compiler/generate/Workload.h"
#include "compiler/memory/Placement.h"

#include "compiler/expand/Expand.h"
#include "dialects/graph/Bindings.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace castnn {
namespace {

bool isAtBound(Operation *op) {
  auto find = [](Operation *inner) {
    return inner->hasAttr(graph::atBoundAttrName) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return op->walk(find).wasInterrupted();
}

class ModelWalker {
public:
  ModelWalker(const Backend &backend, kernel::PlanOp planOp, func::FuncOp model)
      : backend(backend), plan(planOp), names(nameOperations(model)) {}

  LogicalResult walk(Block &graph) {
    for (Operation &op : graph)
      if (failed(visit(&op)))
        return failure();
    return success();
  }

private:
  LogicalResult visit(Operation *op) {
    return llvm::TypeSwitch<Operation *, LogicalResult>(op)
        .Case<graph::ProducerOp, graph::RoutineOp, graph::DepthFirstOp>(
            [&](auto) { return addOperation(op); })
        .Case([&](graph::IfOp branch) {
          Value condition = scalarPointer(branch.getCondition());
          return fill(kernel::IfOp::create(plan.steps(), op->getLoc(), condition), op);
        })
        .Case([&](graph::LoopOp loop) {
          Value condition = loop.getConditional() ? scalarPointer(loop.getResult(0)) : Value();
          return fill(kernel::LoopOp::create(plan.steps(), op->getLoc(), loop.getTrips(), condition,
                                             loop.getSizesAttr()),
                      op);
        })
        .Case([&](graph::BindOp bind) {
          Value value = scalarPointer(bind.getValue());
          std::string node = llvm::join(graph::nodeNames(op->getLoc()), ", ");
          kernel::BindOp::create(plan.steps(), op->getLoc(), value, bind.getSizes(),
                                 plan.steps().getStringAttr(node), bind.getBoundedAttr());
          return success();
        })
        .Case([&](graph::DrawOp draw) {
          kernel::DrawOp::create(plan.steps(), op->getLoc(), draw.getSizes());
          return success();
        })
        .Default(success());
  }

  Value scalarPointer(Value scalar) {
    ElementAddress address = addressOf(scalar, {});
    return planPointer(plan.steps(), address.root, address.offset.constant());
  }

  /// Gives each region of `step` the steps of the same region of `source`.
  LogicalResult fill(Operation *step, Operation *source) {
    OpBuilder::InsertionGuard guard(plan.steps());
    for (auto [steps, graph] : llvm::zip_equal(step->getRegions(), source->getRegions())) {
      plan.steps().createBlock(&steps);
      if (failed(walk(graph.front())))
        return failure();
    }
    return success();
  }

  LogicalResult addOperation(Operation *op) {
    if (!names.contains(op))
      return success();
    if (isHeavyOp(op) && graph::algorithmOf(op) == Algorithm::Plain)
      return op->emitOpError("has no fast algorithm, so graph-expand-plain must come first");
    OpBuilder &steps = plan.steps();
    Workload work = workloadOf(op);
    Location location = op->getLoc();
    auto operation = kernel::OperationOp::create(
        steps, location, names[op], steps.getStrArrayAttr(graph::nodeNames(location)),
        operationAlgorithm(op), operationShapes(op), work.flops, work.bytesMoved, isAtBound(op));
    OpBuilder::InsertionGuard guard(steps);
    steps.createBlock(&operation.getBody());
    OpWorkspace::Scope scope = plan.opWorkspace().scope();
    return backend.generate(op, plan);
  }

  const Backend &backend;
  PlanBuilder plan;
  llvm::MapVector<Operation *, std::string> names;
};

} // namespace

/// `declared` is null in IR that no importer wrote.
static graph::PortAttr planPort(graph::PortAttr declared, Value tensor) {
  mlir::Builder b(tensor.getContext());
  graph::PortAttr port = declared ? declared : graph::PortAttr::get(b.getStringAttr(""), 0, {});
  return graph::PortAttr::get(b.getContext(), port.getName(), port.getDtype(),
                              b.getDenseI64ArrayAttr(port.shapeOr(graph::shapeOf(tensor))),
                              port.getState(), port.getSizes(), port.getAbsent());
}

static kernel::PlanOp createPlan(func::FuncOp model, int64_t arenaBytes) {
  OpBuilder b(model);
  SmallVector<Attribute> inputs;
  SmallVector<Attribute> outputs;
  SmallVector<Attribute> states;
  for (BlockArgument input : model.getArguments()) {
    if (graph::StateAttr state = graph::inputState(model, input.getArgNumber()))
      states.push_back(state);
    else
      inputs.push_back(planPort(graph::inputPort(model, input.getArgNumber()), input));
  }
  for (auto [number, result] : llvm::enumerate(graph::yieldedBy(model.getBody())))
    if (!graph::outputState(model, number))
      outputs.push_back(planPort(graph::outputPort(model, number), result));
  auto plan = kernel::PlanOp::create(
      b, model.getLoc(), b.getArrayAttr(inputs), b.getArrayAttr(outputs), arenaBytes,
      model->getAttrOfType<ArrayAttr>(graph::requirementsAttrName),
      states.empty() ? nullptr : b.getArrayAttr(states), graph::decoderOf(model));
  plan.getBody().emplaceBlock();
  return plan;
}

LogicalResult generateKernels(ModuleOp module, const Backend &backend) {
  auto models = llvm::to_vector(module.getOps<func::FuncOp>());
  if (models.size() != 1)
    return module.emitError("expected one function, the model");
  func::FuncOp model = models.front();
  auto arenaBytes = model->getAttrOfType<IntegerAttr>(graph::arenaBytesAttrName);
  if (!arenaBytes)
    return model.emitError("memory must be planned before kernels are generated");
  if (failed(graph::verifyBindings(model)))
    return failure();
  ModelWalker walker(backend, createPlan(model, arenaBytes.getInt()), model);
  if (failed(walker.walk(model.front())))
    return failure();
  model.erase();
  return success();
}

} // namespace castnn

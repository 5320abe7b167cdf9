// Walks a model whose memory is planned, and has a backend generate each of its operations.
#include "compiler/generate/Backend.h"

#include "compiler/generate/KernelBuilder.h"
#include "compiler/generate/OperationNames.h"
#include "compiler/generate/Workload.h"
#include "compiler/memory/Placement.h"

#include "dialects/graph/GraphOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace castnn {
namespace {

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
        .Case<graph::ProducerOp, graph::RoutineOp>([&](auto) { return addOperation(op); })
        .Case([&](graph::IfOp branch) {
          Value condition = flagPointer(branch.getCondition());
          return fill(kernel::IfOp::create(plan.steps(), op->getLoc(), condition), op);
        })
        .Case([&](graph::LoopOp loop) {
          Value condition = loop.getConditional() ? flagPointer(loop.getResult(0)) : Value();
          return fill(
              kernel::LoopOp::create(plan.steps(), op->getLoc(), loop.getTrips(), condition), op);
        })
        .Default(success());
  }

  Value flagPointer(Value flag) {
    ElementAddress address = addressOf(flag, {});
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
    OpBuilder &steps = plan.steps();
    Workload work = workloadOf(op);
    Location location = operationLocation(op);
    auto operation = kernel::OperationOp::create(
        steps, location, names[op], steps.getStrArrayAttr(graph::nodeNames(location)),
        operationAlgorithm(op), work.flops, work.bytesMoved);
    OpBuilder::InsertionGuard guard(steps);
    steps.createBlock(&operation.getBody());
    ExchangeArea::Scope scope = plan.exchange().scope();
    return backend.generate(op, plan);
  }

  const Backend &backend;
  PlanBuilder plan;
  llvm::MapVector<Operation *, std::string> names;
};

} // namespace

static NamedAttrList describeTensor(DictionaryAttr attributes, Type type) {
  mlir::Builder b(type.getContext());
  NamedAttrList description;
  description.set("shape", b.getDenseI64ArrayAttr(cast<ShapedType>(type).getShape()));
  for (StringRef key : {graph::nameAttrName, graph::dtypeAttrName, graph::stateAttrName,
                        graph::packedShapeAttrName})
    if (Attribute value = attributes ? attributes.get(key) : Attribute())
      description.set(key.split('.').second, value);
  return description;
}

static ArrayAttr toArray(MLIRContext *context, ArrayRef<NamedAttrList> descriptions) {
  SmallVector<Attribute> dictionaries;
  for (const NamedAttrList &description : descriptions)
    dictionaries.push_back(description.getDictionary(context));
  return ArrayAttr::get(context, dictionaries);
}

static kernel::PlanOp createPlan(func::FuncOp model, StringRef target, int64_t arenaBytes) {
  OpBuilder b(model);
  SmallVector<NamedAttrList> inputs;
  SmallVector<NamedAttrList> outputs;
  for (auto [number, type] : llvm::enumerate(model.getArgumentTypes()))
    inputs.push_back(describeTensor(model.getArgAttrDict(number), type));
  for (auto [number, result] : llvm::enumerate(graph::yieldedBy(model.getBody()))) {
    if (auto owner = model.getResultAttrOfType<IntegerAttr>(number, graph::extentsOfAttrName)) {
      ElementAddress sizes = addressOf(result, Index(0));
      int64_t offset = sizes.place.getOffset() + sizes.offset.constant() * int64_t{sizeof(int64_t)};
      outputs[owner.getInt()].set("extents", b.getI64IntegerAttr(offset));
    } else {
      outputs.push_back(describeTensor(model.getResultAttrDict(number), result.getType()));
    }
  }
  auto plan = kernel::PlanOp::create(b, model.getLoc(), target, toArray(b.getContext(), inputs),
                                     toArray(b.getContext(), outputs), arenaBytes);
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
  ModelWalker walker(backend, createPlan(model, backend.name(), arenaBytes.getInt()), model);
  if (failed(walker.walk(model.front())))
    return failure();
  model.erase();
  for (func::FuncOp kernel : module.getOps<func::FuncOp>())
    backend.legalize(kernel);
  return success();
}

} // namespace castnn

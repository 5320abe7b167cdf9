// Turns the ops of a scalar region into steps over columns of lanes, and runs them.
#include "compiler/evaluate/RegionProgram.h"

#include "compiler/emit/AffineIndex.h"
#include "compiler/emit/Views.h"
#include "compiler/evaluate/Evaluator.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// A step costs about this many lanes' work before it does any.
constexpr int64_t dispatchWork = 16;

bool Budget::spend(int64_t count, int64_t workEach) {
  left = workEach > 0 && count > left / workEach ? -1 : left - count * workEach;
  return left >= 0;
}

llvm::Error Budget::exceeded() {
  return llvm::createStringError("the value is too large, or too slow to compute, for a constant");
}

llvm::Error evaluationError(Location location, const Twine &message) {
  std::string nodes = llvm::join(nodeNames(location), ", ");
  return llvm::createStringError(nodes.empty() ? message : nodes + ": " + message);
}

RegionProgram::RegionProgram(Region &region, ArrayRef<int64_t> domain, Lookup lookup,
                             SizeLookup sizeOf, Budget &budget)
    : region(region), lookup(lookup), sizeOf(sizeOf), budget(budget), domain(domain),
      batches(domain) {}

llvm::Error RegionProgram::run(ArrayRef<Lane> argument, Consumer consume, Value wanted) {
  if (product(domain) == 0)
    return llvm::Error::success();
  Steps steps = compile(region.front(), batches.newColumn({.integer = -1}));
  if (!budget.spend(product(domain) + dispatchWork * dispatchWork, std::ssize(steps) + 1))
    fail(Budget::exceeded());
  Lane *argumentColumn = argument.empty() ? nullptr : column(region.getArgument(0));
  if (!wanted && !yieldedBy(region).empty())
    wanted = yieldedBy(region)[0];
  const Lane *yielded = wanted ? column(wanted) : nullptr;
  while (!failure && batches.next() && batches.first() < part.second) {
    if (batches.first() < part.first)
      continue;
    if (argumentColumn)
      llvm::copy(argument.slice(batches.first(), batches.count()), argumentColumn);
    runSteps(steps);
    if (yielded)
      consume(yielded, batches.first(), batches.count());
  }
  return failure ? std::move(*failure) : llvm::Error::success();
}

void RegionProgram::fail(llvm::Error error) {
  if (failure)
    llvm::consumeError(std::move(error));
  else
    failure = std::move(error);
}

Lane *RegionProgram::column(Value value) {
  auto [entry, isNew] = columns.try_emplace(value);
  if (!isNew)
    return entry->second;
  // A constant is filled in once, wherever it is defined.
  Lane initial{};
  if (auto constant = value.getDefiningOp<arith::ConstantOp>()) {
    if (auto floating = dyn_cast<FloatAttr>(constant.getValue()))
      initial.floating = floating.getValueAsDouble();
    else
      initial.integer = cast<IntegerAttr>(constant.getValue()).getValue().getSExtValue();
  }
  return entry->second = batches.newColumn(initial);
}

Steps RegionProgram::compile(Block &block, const Lane *active) {
  Steps steps;
  for (Operation &op : block.without_terminator()) {
    if (!llvm::all_of(op.getResultTypes(), LaneFormat::supports))
      fail(evaluationError(op.getLoc(), "cannot evaluate a scalar of this type"));
    if (!failure)
      compile(&op, active, steps);
  }
  return steps;
}

void RegionProgram::compile(Operation *op, const Lane *active, Steps &steps) {
  auto gather = [&](Value tensor, ValueRange indices) {
    Access access = computedAccess(tensor, indices, steps);
    requireInside(access, op, active, steps);
    load(access, op->getResult(0), steps);
  };
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](arith::ConstantOp) {})
      .Case([&](SizeOp size) {
        columns[size] = batches.newColumn({.integer = sizeOf(size.getSize())});
      })
      .Case([&](IndexOp index) {
        const Lane *values = batches.compile(domainIndices(domain)[index.getDim()], steps);
        columns[index] = const_cast<Lane *>(values);
      })
      .Case([&](ReadOp read) {
        if (loadInRuns(read, steps))
          return;
        Access access = affineAccess(read, steps);
        load(access, read, steps);
        if (!read.getPadding())
          return requireInside(access, op, active, steps);
        if (access.inside)
          steps.emplace_back([this, inside = access.inside, result = column(read),
                              padding = column(read.getPadding())] {
            for (int64_t lane = 0, count = batches.count(); lane < count; ++lane)
              result[lane] = inside[lane].integer ? result[lane] : padding[lane];
          });
      })
      .Case([&](GatherOp read) { gather(read.getTensor(), read.getIndices()); })
      .Case([&](memref::LoadOp read) { gather(read.getMemRef(), read.getIndices()); })
      .Case([&](memref::StoreOp store) {
        Access access = computedAccess(store.getMemRef(), store.getIndices(), steps);
        requireInside(access, op, active, steps);
        steps.emplace_back([this, active, offsets = access.offsets,
                            elements = access.tensor.mutableValues().data(),
                            format = LaneFormat(access.tensor.elementType()),
                            values = column(store.getValue())] {
          for (int64_t lane = 0; lane < batches.count() && !failure; ++lane)
            if (active[lane].integer)
              format.store(elements, offsets[lane].integer, values + lane, 1);
        });
      })
      .Case([&](GuardOp guard) { compileGuard(guard, active, steps); })
      .Case([&](scf::IfOp branch) { compileIf(branch, active, steps); })
      .Case([&](scf::ForOp loop) { compileFor(loop, active, steps); })
      .Case([&](scf::WhileOp loop) { compileWhile(loop, active, steps); })
      .Default([&](Operation *) { compileArithmetic(op, steps); });
}

void RegionProgram::compileArithmetic(Operation *op, Steps &steps) {
  LaneFunction function = laneFunctionOf(op);
  if (!function)
    return fail(evaluationError(op->getLoc(), "cannot evaluate " + op->getName().getStringRef()));
  SmallVector<const Lane *, 3> operands;
  for (Value operand : op->getOperands())
    operands.push_back(column(operand));
  steps.emplace_back([this, function, operands, result = column(op->getResult(0)),
                      format = LaneFormat(op->getResult(0).getType())] {
    function(result, operands.data(), batches.count());
    format.roundToType(result, batches.count());
  });
}

void RegionProgram::compileGuard(GuardOp guard, const Lane *active, Steps &steps) {
  steps.emplace_back([this, active, fault = guard.getFault(), location = guard.getLoc(),
                      holds = column(guard.getHolds()), value = column(guard.getValue()),
                      result = column(guard)] {
    for (int64_t lane = 0; lane < batches.count(); ++lane) {
      result[lane] = holds[lane].integer ? value[lane] : Lane{};
      if (active[lane].integer && !holds[lane].integer && !failure)
        fail(llvm::make_error<FaultError>(fault, location));
    }
  });
}

//===- Control flow --------------------------------------------------------------------------===//

void RegionProgram::assign(ValueRange to, ValueRange from, const Lane *active, Steps &steps) {
  SmallVector<Lane *> staged;
  for (Value value : from)
    steps.emplace_back(
        [this, source = column(value), stage = staged.emplace_back(batches.newColumn())] {
          std::copy_n(source, batches.count(), stage);
        });
  for (auto [value, stage] : llvm::zip_equal(to, staged))
    steps.emplace_back([this, active, stage = stage, target = column(value)] {
      for (int64_t lane = 0, count = batches.count(); lane < count; ++lane)
        target[lane] = active[lane].integer ? stage[lane] : target[lane];
    });
}

bool RegionProgram::startsTrip(const Lane *active, const Steps &body) {
  if (failure ||
      std::none_of(active, active + batches.count(), [](Lane lane) { return lane.integer != 0; }))
    return false;
  if (!budget.spend(std::ssize(body) + 1, batches.count() + dispatchWork))
    fail(Budget::exceeded());
  return !failure;
}

void RegionProgram::compileIf(scf::IfOp op, const Lane *active, Steps &steps) {
  for (Region &side : op->getRegions()) {
    if (side.empty())
      continue;
    Lane *taken = batches.newColumn();
    Steps body = compile(side.front(), taken);
    assign(op.getResults(), side.front().getTerminator()->getOperands(), taken, body);
    steps.emplace_back([this, active, taken, body = std::move(body),
                        condition = column(op.getCondition()),
                        flip = side.getRegionNumber() == 0 ? 0 : -1] {
      for (int64_t lane = 0; lane < batches.count(); ++lane)
        taken[lane].integer = active[lane].integer & (condition[lane].integer ^ flip);
      if (startsTrip(taken, body))
        runSteps(body);
    });
  }
}

void RegionProgram::compileFor(scf::ForOp op, const Lane *active, Steps &steps) {
  assign(op.getRegionIterArgs(), op.getInitArgs(), active, steps);
  assign(op.getInductionVar(), op.getLowerBound(), active, steps);
  Lane *running = batches.newColumn();
  Steps body = compile(*op.getBody(), running);
  assign(op.getRegionIterArgs(), op.getYieldedValues(), running, body);
  steps.emplace_back([this, active, running, body = std::move(body),
                      counter = column(op.getInductionVar()), end = column(op.getUpperBound()),
                      step = column(op.getStep())] {
    while (true) {
      for (int64_t lane = 0; lane < batches.count(); ++lane)
        running[lane].integer =
            counter[lane].integer < end[lane].integer ? active[lane].integer : 0;
      if (!startsTrip(running, body))
        return;
      runSteps(body);
      for (int64_t lane = 0; lane < batches.count(); ++lane)
        counter[lane].integer += step[lane].integer & running[lane].integer;
    }
  });
  assign(op.getResults(), op.getRegionIterArgs(), active, steps);
}

void RegionProgram::compileWhile(scf::WhileOp op, const Lane *active, Steps &steps) {
  assign(op.getBeforeArguments(), op.getInits(), active, steps);
  Lane *running = batches.newColumn();
  Steps before = compile(*op.getBeforeBody(), running);
  assign(op.getAfterArguments(), op.getConditionOp().getArgs(), running, before);
  Steps after = compile(*op.getAfterBody(), running);
  assign(op.getBeforeArguments(), op.getYieldOp().getOperands(), running, after);
  steps.emplace_back([this, active, running, before = std::move(before), after = std::move(after),
                      proceeds = column(op.getConditionOp().getCondition())] {
    std::copy_n(active, batches.count(), running);
    while (startsTrip(running, before)) {
      runSteps(before);
      for (int64_t lane = 0; lane < batches.count(); ++lane)
        running[lane].integer &= proceeds[lane].integer;
      if (startsTrip(running, after))
        runSteps(after);
    }
  });
  assign(op.getResults(), op.getAfterArguments(), active, steps);
}

//===- Memory --------------------------------------------------------------------------------===//

bool RegionProgram::loadInRuns(ReadOp read, Steps &steps) {
  Value tensor = read.getTensor();
  Indices indices = applyMap(read.getMap(), domainIndices(domain));
  if (!isInside(indices, shapeOf(tensor)))
    return false;
  Index offset = rootOffset(tensor, indices);
  const HostTensor &root = tensors.emplace_back(lookup(rootOf(tensor)));
  return offset.min() >= 0 && offset.max() < root.size() &&
         batches.loadInRuns(offset, root.bytes().data(), LaneFormat(read.getType()), column(read),
                            steps);
}

RegionProgram::Access RegionProgram::affineAccess(ReadOp read, Steps &steps) {
  Value tensor = read.getTensor();
  Indices indices = applyMap(read.getMap(), domainIndices(domain));
  Access access{lookup(rootOf(tensor)), batches.compile(rootOffset(tensor, indices), steps)};
  for (auto [index, size] : llvm::zip_equal(indices, shapeOf(tensor)))
    if (!isInside(index, size))
      checkRange(access, batches.compile(index, steps), size, steps);
  return access;
}

RegionProgram::Access RegionProgram::computedAccess(Value tensor, ValueRange indices,
                                                    Steps &steps) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  SmallVector<const Lane *> variables;
  for (Value index : indices)
    variables.push_back(column(index));
  Access access{lookup(rootOf(tensor)),
                batches.compile(rootOffset(tensor, domainIndices(shape)), variables, steps)};
  for (auto [index, size] : llvm::zip_equal(variables, shape))
    checkRange(access, index, size, steps);
  return access;
}

void RegionProgram::checkRange(Access &access, const Lane *index, int64_t size, Steps &steps) {
  const Lane *earlier = access.inside ? access.inside : batches.newColumn({.integer = -1});
  access.inside = batches.newColumn();
  steps.emplace_back([this, earlier, inside = access.inside, index, size] {
    for (int64_t lane = 0, count = batches.count(); lane < count; ++lane) {
      bool holds = static_cast<uint64_t>(index[lane].integer) < static_cast<uint64_t>(size);
      inside[lane].integer = holds ? earlier[lane].integer : 0;
    }
  });
}

void RegionProgram::requireInside(const Access &access, Operation *op, const Lane *active,
                                  Steps &steps) {
  if (access.inside)
    steps.emplace_back([this, active, inside = access.inside, op] {
      for (int64_t lane = 0; lane < batches.count() && !failure; ++lane)
        if (active[lane].integer && !inside[lane].integer)
          fail(evaluationError(op->getLoc(),
                               op->getName().getStringRef() + " leaves its tensor unguarded"));
    });
}

void RegionProgram::load(const Access &access, Value result, Steps &steps) {
  steps.emplace_back(
      [this, tensor = access.tensor, elements = access.tensor.bytes().data(),
       size = access.tensor.size(), offsets = access.offsets, format = LaneFormat(result.getType()),
       lanes = column(result)] { format.gather(lanes, elements, size, offsets, batches.count()); });
}

} // namespace castnn

// The statements of the C-family printer.
#include "targets/print/CPrinter.h"

#include "dialects/kernel/KernelOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace castnn {

FailureOr<std::string> CPrinter::print(func::FuncOp kernel, StringRef symbol) {
  variables.emplace(kernel);
  declaredAhead.clear();
  failed = false;
  printPrologue(kernel, symbol);
  printBlock(kernel.front());
  line("}");
  std::string printed = std::exchange(text, {});
  if (failed)
    return failure();
  return printed;
}

void CPrinter::line(const Twine &content) {
  std::string added = content.str();
  depth -= added.starts_with('}') ? 1 : 0;
  text.append(2 * depth, ' ').append(added).push_back('\n');
  depth += added.ends_with('{') ? 1 : 0;
}

std::string CPrinter::storageType(Type element) {
  if (element.isInteger(1))
    return scalarType(IntegerType::get(element.getContext(), 8), /*isUnsigned=*/true);
  return scalarType(element, /*isUnsigned=*/false);
}

static bool isReadOnly(Value pointer) {
  if (auto argument = dyn_cast<BlockArgument>(pointer)) {
    Operation *owner = argument.getOwner()->getParentOp();
    if (auto loop = dyn_cast<scf::ForOp>(owner))
      return isReadOnly(loop.getTiedLoopInit(argument)->get());
    auto kernel = dyn_cast<func::FuncOp>(owner);
    return kernel && kernel.getArgAttr(argument.getArgNumber(), kernel::readOnlyAttrName);
  }
  return llvm::any_of(pointer.getDefiningOp()->getOperands(), [](Value operand) {
    return isa<MemRefType>(operand.getType()) && isReadOnly(operand);
  });
}

std::string CPrinter::pointerType(Value pointer) {
  return memoryQualifier(pointer) + (isReadOnly(pointer) ? "const " : "") +
         storageType(cast<MemRefType>(pointer.getType()).getElementType()) + " *";
}

std::string CPrinter::typeOf(Value value) {
  if (isa<MemRefType>(value.getType()))
    return pointerType(value);
  auto vector = dyn_cast<VectorType>(value.getType());
  return (vector ? vectorType(vector) : scalarType(value.getType(), /*isUnsigned=*/false)) + " ";
}

std::string CPrinter::declare(Value value, bool isConst) {
  if (declaredAhead.contains(value))
    return variables->nameOf(value);
  bool spellsConst = isConst && !isa<MemRefType>(value.getType());
  return (spellsConst ? "const " : "") + typeOf(value) + variables->nameOf(value);
}

Expression CPrinter::expressionOfOp(Operation *op) {
  std::optional<Expression> expression = targetExpression(op);
  auto isVector = [](Type type) { return isa<VectorType>(type); };
  if (!expression && llvm::none_of(op->getOperandTypes(), isVector) &&
      llvm::none_of(op->getResultTypes(), isVector))
    expression = scalarExpression(op);
  if (expression)
    return *expression;
  if (!std::exchange(failed, true))
    op->emitOpError("cannot be printed for this target, with results ") << op->getResultTypes();
  return {};
}

Expression CPrinter::expressionOf(Value value) {
  Operation *op = value.getDefiningOp();
  return op && variables->isInline(op) ? expressionOfOp(op) : Expression{variables->nameOf(value)};
}

SmallVector<Expression> CPrinter::expressionsOf(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) { return expressionOf(value); });
}

Expression CPrinter::addressOf(Value base, Value index) {
  return matchPattern(index, m_Zero()) ? expressionOf(base)
                                       : infix(expressionOf(base), "+", expressionOf(index));
}

void CPrinter::printBlock(Block &block) {
  SmallVector<OpRange> frames = outlinedBlocksOf(block);
  if (frames.empty())
    printStatements(block.without_terminator());
  for (OpRange ops : frames)
    printOutlinedBlock(ops);
}

void CPrinter::printStatements(OpRange ops) {
  for (Operation &op : ops)
    if (!variables->isInline(&op) && !printTargetStatement(&op))
      printStatement(&op);
}

void CPrinter::printOutlinedBlock(OpRange ops) {
  for (Value value : variables->outliving(ops)) {
    printDeclaration(value);
    declaredAhead.insert(value);
  }
  line("CASTNN_BEGIN_OUTLINED");
  printStatements(ops);
  line("CASTNN_END_OUTLINED");
}

void CPrinter::printDeclaration(Value value) {
  if (declaredAhead.contains(value))
    return;
  auto array = value.getDefiningOp<memref::AllocaOp>();
  if (!array)
    return line(declare(value) + ";");
  line(memoryQualifier(array) + storageType(array.getType().getElementType()) + " " +
       variables->nameOf(array) + "[" + Twine(array.getType().getNumElements()) + "];");
}

void CPrinter::printStatement(Operation *op) {
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](scf::ForOp) { printFor(op); })
      .Case([&](scf::IfOp) { printIf(op); })
      .Case([&](scf::WhileOp) { printWhile(op); })
      .Case([&](memref::AllocaOp array) { printDeclaration(array); })
      .Case([&](memref::StoreOp store) {
        line(postfix(expressionOf(store.getMemRef()),
                     "[" + expressionOf(store.getIndices()[0]).text + "]")
                 .text +
             " = " + expressionOf(store.getValue()).text + ";");
      })
      .Default([&](Operation *) {
        std::string value = expressionOfOp(op).text;
        if (op->getNumResults() != 1)
          return line(value + ";");
        Value result = op->getResult(0);
        std::string target = variables->isShared(result) ? variables->nameOf(result)
                                                         : declare(result, /*isConst=*/true);
        line(target + " = " + value + ";");
      });
}

void CPrinter::startVariable(Value carried, Value initial) {
  if (!variables->isShared(carried))
    line(declare(carried) + " = " + expressionOf(initial).text + ";");
}

void CPrinter::assignAll(ValueRange targets, ValueRange sources) {
  SmallVector<std::string> assignments;
  for (auto [target, source] : llvm::zip_equal(targets, sources)) {
    if (variables->areSame(target, source))
      continue;
    std::string value = expressionOf(source).text;
    if (llvm::any_of(targets, [&](Value other) { return variables->areSame(other, source); })) {
      std::string copy = variables->freshName("previous");
      line(typeOf(source) + copy + " = " + std::exchange(value, copy) + ";");
    }
    assignments.push_back(variables->nameOf(target) + " = " + value + ";");
  }
  for (const std::string &assignment : assignments)
    line(assignment);
}

void CPrinter::printFor(Operation *op) {
  auto loop = cast<scf::ForOp>(op);
  for (auto [carried, initial] : llvm::zip_equal(loop.getRegionIterArgs(), loop.getInitArgs()))
    startVariable(carried, initial);
  std::string start =
      declare(loop.getInductionVar()) + " = " + expressionOf(loop.getLowerBound()).text;
  Expression counter = expressionOf(loop.getInductionVar());
  std::string step = matchPattern(loop.getStep(), m_One())
                         ? "++" + counter.text
                         : counter.text + " += " + expressionOf(loop.getStep()).text;
  line("for (" + start + "; " + infix(counter, "<", expressionOf(loop.getUpperBound())).text +
       "; " + step + ") {");
  printBlock(*loop.getBody());
  assignAll(loop.getRegionIterArgs(), loop.getYieldedValues());
  line("}");
}

void CPrinter::printIf(Operation *op) {
  auto branch = cast<scf::IfOp>(op);
  for (Value result : branch.getResults())
    printDeclaration(result);
  auto printSide = [&](Block *side) {
    printBlock(*side);
    assignAll(branch.getResults(), side->getTerminator()->getOperands());
  };
  line("if (" + expressionOf(branch.getCondition()).text + ") {");
  printSide(branch.thenBlock());
  Block *otherwise = branch.elseBlock();
  if (otherwise && (branch.getNumResults() > 0 || !otherwise->without_terminator().empty())) {
    line("} else {");
    printSide(otherwise);
  }
  line("}");
}

void CPrinter::printWhile(Operation *op) {
  auto loop = cast<scf::WhileOp>(op);
  for (auto [carried, initial] : llvm::zip_equal(loop.getBeforeArguments(), loop.getInits()))
    startVariable(carried, initial);
  for (Value passed : loop.getAfterArguments())
    printDeclaration(passed);
  line("for (;;) {");
  printBlock(*loop.getBeforeBody());
  assignAll(loop.getAfterArguments(), loop.getConditionOp().getArgs());
  line("if (" + prefix("!", expressionOf(loop.getConditionOp().getCondition())).text + ") break;");
  printBlock(*loop.getAfterBody());
  assignAll(loop.getBeforeArguments(), loop.getYieldOp().getOperands());
  line("}");
  for (Value passed : loop.getAfterArguments())
    if (passed.use_empty())
      line("(void)" + variables->nameOf(passed) + ";");
}

} // namespace castnn

// What a `graph.reduce` computes.
#include "compiler/evaluate/Contraction.h"
#include "compiler/evaluate/Interpreter.h"

#include <cmath>

using namespace mlir;
using namespace castnn::graph;
using llvm::Error;
using llvm::Expected;

namespace castnn {

static Lane identityLane(Combiner combiner, Type type) {
  if (isa<FloatType>(type)) {
    if (combiner == Combiner::Sum || combiner == Combiner::Product)
      return {.floating = combiner == Combiner::Sum ? 0.0 : 1.0};
    return {.floating = combiner == Combiner::Max ? -HUGE_VAL : HUGE_VAL};
  }
  unsigned width = type.isIndex() ? 32 : type.getIntOrFloatBitWidth();
  switch (combiner) {
  case Combiner::Sum:
  case Combiner::UnsignedMax: return {.integer = 0};
  case Combiner::Product: return {.integer = 1};
  case Combiner::UnsignedMin: return {.integer = -1};
  case Combiner::Max: return {.integer = width == 1 ? 0 : llvm::minIntN(width)};
  case Combiner::Min: return {.integer = width == 1 ? -1 : llvm::maxIntN(width)};
  }
  llvm_unreachable("unknown combiner");
}

static double combineFloats(Combiner combiner, double total, ArrayRef<Lane> lanes) {
  if (combiner == Combiner::Sum) {
    for (Lane lane : lanes)
      total += lane.floating;
    return total;
  }
  for (Lane lane : lanes) {
    double value = lane.floating;
    if (combiner == Combiner::Product)
      total *= value;
    else if (std::isnan(value) || (combiner == Combiner::Max ? value > total : value < total))
      total = value;
  }
  return total;
}

/// Extension by the sign keeps the unsigned order too. A bool's order is the unsigned one.
static int64_t combineIntegers(Combiner combiner, bool isBool, uint64_t total,
                               ArrayRef<Lane> lanes) {
  bool isSigned = !isBool && (combiner == Combiner::Max || combiner == Combiner::Min);
  bool isMax = combiner == Combiner::Max || combiner == Combiner::UnsignedMax;
  for (Lane lane : lanes) {
    uint64_t value = lane.integer;
    if (combiner == Combiner::Sum)
      total += value;
    else if (combiner == Combiner::Product)
      total *= value;
    else if (isMax == (isSigned ? lane.integer > static_cast<int64_t>(total) : value > total))
      total = value;
  }
  return static_cast<int64_t>(total);
}

Error Interpreter::combineTerms(ReduceOp op, ArrayRef<int64_t> domain, int64_t length,
                                MutableArrayRef<Lane> totals) {
  Type type = op.getComputedType();
  bool isFloat = isa<FloatType>(type);
  bool isBool = type.isInteger(1);
  Combiner combiner = op.getCombiner();
  auto accumulate = [&](const Lane *lanes, int64_t first, int64_t count) {
    Lane *total = &totals[first / length];
    int64_t run = length - first % length;
    for (ArrayRef<Lane> rest(lanes, count); !rest.empty(); ++total, run = length) {
      ArrayRef<Lane> part = rest.take_front(run);
      rest = rest.drop_front(part.size());
      if (isFloat)
        total->floating = combineFloats(combiner, total->floating, part);
      else
        total->integer = combineIntegers(combiner, isBool, total->integer, part);
    }
  };
  return interpret(op.getBody(), domain, length,
                   [&](RegionProgram &program) { return program.run({}, accumulate); });
}

Error Interpreter::contract(ReduceOp op, Contraction &contraction, MutableArrayRef<Lane> totals) {
  auto packColumns = [&](RegionProgram &program) {
    auto pack = [&](const Lane *lanes, int64_t first, int64_t count) {
      contraction.pack({lanes, static_cast<size_t>(count)}, first);
    };
    return program.run({}, pack, contraction.columns.factor);
  };
  if (Error error =
          interpret(op.getBody(), contraction.columns.domain, contraction.depth, packColumns))
    return error;
  auto multiplyRows = [&](RegionProgram &program) {
    Contraction::RowBlock block(contraction, totals);
    auto add = [&](const Lane *lanes, int64_t first, int64_t count) {
      block.add({lanes, static_cast<size_t>(count)}, first);
    };
    Error error = program.run({}, add, contraction.rows.factor);
    block.flush();
    return error;
  };
  return interpret(op.getBody(), contraction.rows.domain, contraction.depth, multiplyRows);
}

/// Floats are combined in double precision and rounded once, as befits a reference.
Expected<Interpreter::Tensors> Interpreter::reduce(ReduceOp op) {
  Type type = op.getComputedType();
  Shape shape = hullOf(neededOf(op));
  Shape extents = hullOf(limitsOf(op));
  std::vector<Lane> totals(product(shape), identityLane(op.getCombiner(), type));
  std::optional<Contraction> contraction =
      runsModel ? Contraction::of(op, shape, extents) : std::nullopt;
  if (Error error = contraction ? contract(op, *contraction, totals)
                                : combineTerms(op, hullOf(neededOf(op) + limitsOf(op)),
                                               product(extents), totals))
    return error;
  LaneFormat(type).roundToType(totals.data(), std::ssize(totals));
  return produce(op, totals);
}

} // namespace castnn

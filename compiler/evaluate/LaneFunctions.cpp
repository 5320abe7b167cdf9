// What each op of the `arith` and `math` dialects computes on lanes.
#include "compiler/evaluate/LaneFunctions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringMap.h"

#include <bit>
#include <cmath>

using namespace mlir;

namespace castnn {

static uint64_t maskOf(Type type) {
  return type.isIndex() ? ~uint64_t{0} : llvm::maxUIntN(type.getIntOrFloatBitWidth());
}

/// A lane as `T`: `uint64_t` is the integer extended by zeros.
template <typename T>
static T from(Lane lane, uint64_t mask) {
  if constexpr (std::is_same_v<T, double>)
    return lane.floating;
  else if constexpr (std::is_same_v<T, uint64_t>)
    return lane.integer & mask;
  else
    return lane.integer;
}

template <typename T>
static Lane toLane(T value) {
  if constexpr (std::is_same_v<T, double>)
    return {.floating = value};
  else
    return {.integer = static_cast<int64_t>(value)};
}

/// Applies `compute` to each lane's one, two or three operands, seen as `T`.
template <typename T, typename Compute>
static LaneFunction each(Operation *op, Compute compute) {
  uint64_t mask = maskOf(op->getOperand(0).getType());
  return [=](Lane *result, const Lane *const *operands, int64_t count) {
    for (int64_t lane = 0; lane < count; ++lane) {
      auto operand = [&](int number) { return from<T>(operands[number][lane], mask); };
      if constexpr (std::is_invocable_v<Compute, T, T, T>)
        result[lane] = toLane(compute(operand(0), operand(1), operand(2)));
      else if constexpr (std::is_invocable_v<Compute, T, T>)
        result[lane] = toLane(compute(operand(0), operand(1)));
      else
        result[lane] = toLane(compute(operand(0)));
    }
  };
}

static double maximum(double a, double b) {
  return std::isnan(a) || a > b || (a == b && !std::signbit(a)) ? a : b;
}
static double minimum(double a, double b) { return -maximum(-a, -b); }

static LaneFunction floatFunction(Operation *op, StringRef name) {
  using Unary = double (*)(double);
  using Binary = double (*)(double, double);
  using Test = bool (*)(double);
  if (name == "addf")
    return each<double>(op, std::plus<double>());
  if (name == "subf")
    return each<double>(op, std::minus<double>());
  if (name == "mulf")
    return each<double>(op, std::multiplies<double>());
  if (name == "divf")
    return each<double>(op, std::divides<double>());
  if (name == "extf" || name == "truncf")
    return each<double>(op, [](double a) { return a; });
  if (name == "fma")
    return each<double>(op, [](double a, double b, double c) { return std::fma(a, b, c); });
  if (name == "fptosi")
    return each<double>(op, toInteger);
  if (name == "fptoui")
    return each<double>(op, [](double a) { return toInteger(a < 0x1p63 ? a : a - 0x1p64); });

  static const llvm::StringMap<Unary> unary = {{"negf", [](double a) { return -a; }},
                                               {"rsqrt", [](double a) { return 1 / std::sqrt(a); }},
                                               // clang-format off
      {"absf", std::fabs}, {"sqrt", std::sqrt}, {"cbrt", std::cbrt},
      {"exp", std::exp}, {"exp2", std::exp2}, {"expm1", std::expm1},
      {"log", std::log}, {"log2", std::log2}, {"log10", std::log10}, {"log1p", std::log1p},
      {"sin", std::sin}, {"cos", std::cos}, {"tan", std::tan},
      {"asin", std::asin}, {"acos", std::acos}, {"atan", std::atan},
      {"sinh", std::sinh}, {"cosh", std::cosh}, {"tanh", std::tanh},
      {"asinh", std::asinh}, {"acosh", std::acosh}, {"atanh", std::atanh},
      {"erf", std::erf}, {"erfc", std::erfc},
      {"floor", std::floor}, {"ceil", std::ceil}, {"trunc", std::trunc},
      {"round", std::round}, {"roundeven", std::rint}};
  static const llvm::StringMap<Binary> binary = {
      {"maximumf", maximum}, {"minimumf", minimum}, {"maxnumf", std::fmax}, {"minnumf", std::fmin},
      {"remf", std::fmod}, {"powf", std::pow}, {"atan2", std::atan2}, {"copysign", std::copysign}};
  // clang-format on
  static const llvm::StringMap<Test> tests = {
      {"isnan", [](double a) { return std::isnan(a); }},
      {"isinf", [](double a) { return std::isinf(a); }},
      {"isfinite", [](double a) { return std::isfinite(a); }}};
  if (Unary function = unary.lookup(name))
    return each<double>(op, function);
  if (Binary function = binary.lookup(name))
    return each<double>(op, function);
  if (Test function = tests.lookup(name))
    return each<double>(op, function);
  return nullptr;
}

/// By way of a double, 64 bits would be rounded twice.
template <typename T>
static LaneFunction toFloat(Operation *op) {
  if (op->getResult(0).getType().isF32())
    return each<T>(op, [](T a) -> double { return static_cast<float>(a); });
  return each<T>(op, [](T a) { return static_cast<double>(a); });
}

static LaneFunction integerFunction(Operation *op, StringRef name) {
  using Signed = int64_t (*)(int64_t, int64_t);
  using Unsigned = uint64_t (*)(uint64_t, uint64_t);
  if (name == "extsi" || name == "trunci" || name == "index_cast")
    return each<int64_t>(op, [](int64_t a) { return a; });
  if (name == "extui" || name == "index_castui")
    return each<uint64_t>(op, [](uint64_t a) { return a; });
  if (name == "sitofp")
    return toFloat<int64_t>(op);
  if (name == "uitofp")
    return toFloat<uint64_t>(op);
  if (name == "absi")
    return each<int64_t>(op, [](int64_t a) { return a < 0 ? 0 - static_cast<uint64_t>(a) : a; });
  if (name == "ctlz")
    return each<uint64_t>(op, [width = std::popcount(maskOf(op->getResultTypes()[0]))](uint64_t a) {
      return width - std::bit_width(a);
    });

  static const llvm::StringMap<Signed> signedOps = {
      {"divsi",
       [](int64_t a, int64_t b) { return b == 0 || (b == -1 && a == INT64_MIN) ? a : a / b; }},
      {"remsi", [](int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }},
      {"shrsi", [](int64_t a, int64_t b) { return a >> (b & 63); }},
      {"maxsi", [](int64_t a, int64_t b) { return std::max(a, b); }},
      {"minsi", [](int64_t a, int64_t b) { return std::min(a, b); }}};
  static const llvm::StringMap<Unsigned> unsignedOps = {
      {"addi", [](uint64_t a, uint64_t b) { return a + b; }},
      {"subi", [](uint64_t a, uint64_t b) { return a - b; }},
      {"muli", [](uint64_t a, uint64_t b) { return a * b; }},
      {"divui", [](uint64_t a, uint64_t b) { return b == 0 ? 0 : a / b; }},
      {"remui", [](uint64_t a, uint64_t b) { return b == 0 ? 0 : a % b; }},
      {"andi", [](uint64_t a, uint64_t b) { return a & b; }},
      {"ori", [](uint64_t a, uint64_t b) { return a | b; }},
      {"xori", [](uint64_t a, uint64_t b) { return a ^ b; }},
      {"shli", [](uint64_t a, uint64_t b) { return a << (b & 63); }},
      {"shrui", [](uint64_t a, uint64_t b) { return a >> (b & 63); }},
      {"maxui", [](uint64_t a, uint64_t b) { return std::max(a, b); }},
      {"minui", [](uint64_t a, uint64_t b) { return std::min(a, b); }}};
  if (Signed function = signedOps.lookup(name))
    return each<int64_t>(op, function);
  if (Unsigned function = unsignedOps.lookup(name))
    return each<uint64_t>(op, function);
  return nullptr;
}

/// A predicate's name, such as "ule" or "one", says at which outcomes it holds.
template <typename T>
static LaneFunction comparison(Operation *op, StringRef relation, bool ifUnordered) {
  bool differs = relation == "ne";
  bool ifLess = differs || relation.starts_with("l");
  bool ifGreater = differs || relation.starts_with("g");
  bool ifEqual = relation == "eq" || relation == "le" || relation == "ge";
  return each<T>(op, [=](T a, T b) {
    return a < b ? ifLess : a > b ? ifGreater : a == b ? ifEqual : ifUnordered;
  });
}

static LaneFunction floatComparison(arith::CmpFOp op) {
  StringRef name = stringifyEnum(op.getPredicate());
  if (name == "ord" || name == "true")
    return each<double>(op, [always = name == "true"](double a, double b) {
      return always || !std::isunordered(a, b);
    });
  return comparison<double>(op, name.drop_front(), name.starts_with("u"));
}

static LaneFunction integerComparison(arith::CmpIOp op) {
  StringRef name = stringifyEnum(op.getPredicate());
  return name.starts_with("u") ? comparison<uint64_t>(op, name.take_back(2), false)
                               : comparison<int64_t>(op, name.take_back(2), false);
}

static LaneFunction bitcast(arith::BitcastOp op) {
  return [from = LaneFormat(op.getIn().getType()),
          to = LaneFormat(op.getType())](Lane *result, const Lane *const *operands, int64_t count) {
    alignas(Lane) char bytes[sizeof(Lane)];
    for (int64_t lane = 0; lane < count; ++lane) {
      from.store(bytes, 0, operands[0] + lane, 1);
      result[lane] = to.load(bytes, 0);
    }
  };
}

static void selectLanes(Lane *result, const Lane *const *operands, int64_t count) {
  for (int64_t lane = 0; lane < count; ++lane)
    result[lane] = operands[operands[0][lane].integer ? 1 : 2][lane];
}

LaneFunction laneFunctionOf(Operation *op) {
  if (op->getNumOperands() == 0 || op->getNumResults() != 1)
    return nullptr;
  if (isa<arith::SelectOp>(op))
    return selectLanes;
  if (auto cast = dyn_cast<arith::BitcastOp>(op))
    return bitcast(cast);
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return floatComparison(compare);
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return integerComparison(compare);
  StringRef name = op->getName().stripDialect();
  return isa<FloatType>(op->getOperand(0).getType()) ? floatFunction(op, name)
                                                     : integerFunction(op, name);
}

} // namespace castnn

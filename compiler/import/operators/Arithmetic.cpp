// Arithmetic and mathematical functions on elements.
#include "compiler/import/operators/Elementwise.h"
#include "compiler/import/operators/Phase.h"

namespace castnn::onnx {

Expected<Results> applyBinary(Node &node, function_ref<Val(Val, Val)> function, DType result) {
  Tensor lhs = node.input(0);
  Tensor rhs = node.input(1);
  // Before opset 7, `axis` says where the right operand's dimensions start among the left's.
  if (node.flag("broadcast") && node.has("axis")) {
    int64_t axis = TRY(node.axis("axis", 0, lhs.rank()));
    while (axis + rhs.rank() < lhs.rank())
      rhs = node.unsqueeze(rhs, rhs.rank());
  }
  return node.elementwise(result == DType::Undefined ? lhs.dtype : result, {lhs, rhs},
                          [&](ArrayRef<Val> in) { return function(in[0], in[1]); });
}

Expected<Tensor> plus(TensorBuilder &builder, const Tensor &x, const Tensor &addend) {
  if (!addend)
    return x;
  return builder.elementwise(x.dtype, {x, TRY(builder.broadcastTo(addend, x.sizes()))},
                             [](ArrayRef<Val> in) { return in[0] + in[1]; });
}

namespace {

/// The integer divisors that can trap, 0 and a signed -1, become 1.
Val safeDivisor(Val divisor) {
  if (divisor.isUnsigned())
    return max(divisor, 1);
  return select((divisor + 1).asUnsigned() <= 1, divisor.like(1), divisor);
}

/// An integer divided by zero is zero, as in NumPy.
Val divide(Val lhs, Val rhs) {
  if (lhs.isFloat())
    return lhs / rhs;
  Val divisor = safeDivisor(rhs);
  Val quotient = lhs / divisor;
  Val negated = lhs * rhs; // or zero
  return select(divisor == rhs, quotient, negated);
}

Val truncatedRemainder(Val lhs, Val rhs) { return lhs % (lhs.isFloat() ? rhs : safeDivisor(rhs)); }

/// Has the sign of the divisor, even if it is a float's zero.
Val flooredRemainder(Val lhs, Val rhs) {
  Val remainder = truncatedRemainder(lhs, rhs);
  if (lhs.isUnsigned())
    return remainder;
  Val isNegative = remainder < 0;
  Val signsDiffer = isNegative ^ (rhs < 0);
  Val adjusts = signsDiffer & (remainder != 0);
  if (lhs.isFloat()) {
    Val zero = select(rhs < 0, lhs.like(-0.0), lhs.like(0));
    remainder = select(remainder == 0, zero, remainder);
  }
  return select(adjusts, remainder + rhs, remainder);
}

Expected<Results> mod(Node &node) {
  return applyBinary(node, node.flag("fmod") ? truncatedRemainder : flooredRemainder);
}

/// By squaring, which wraps as multiplication does.
Val integerPower(Val base, Val exponent) {
  Builder &b = base.builder();
  Vals start = {base.like(1), base, abs(exponent).asUnsigned()};
  Val power = b.whileLoop(
      start, [](const Vals &state) { return state[2] != 0; },
      [](const Vals &state) {
        Val times = state[0] * state[1];
        return Vals{select((state[2] & 1) != 0, times, state[0]), state[1] * state[1],
                    state[2] >> 1};
      })[0];
  Val isNegative = exponent < 0;
  return select(isNegative & (abs(base) != 1), base.like(0), power);
}

/// The exponents that networks use need no `pow`.
Val powerByConstant(Val x, double exponent) {
  if (exponent == 1 || exponent == 2 || exponent == 3)
    return exponent == 1 ? x : powerByConstant(x, exponent - 1) * x;
  if (exponent == 0.5)
    return sqrt(x);
  if (exponent == -1 || exponent == -2 || exponent == -0.5)
    return 1 / powerByConstant(x, -exponent);
  return pow(x, exponent);
}

Expected<Results> power(Node &node) {
  DType dtype = node.input(0).dtype;
  if (Tensor exponent = node.input(1); exponent.elementCount() == 1 && node.isConstant(exponent)) {
    double known = TRY(node.knownReal(1));
    // As products, the powers of sizes stay symbolic.
    if (isFloat(dtype) || known == 1 || known == 2 || known == 3)
      return applyBinary(node, [&](Val base, Val) { return powerByConstant(base, known); });
  }
  return applyBinary(node, [&](Val base, Val exponent) {
    if (base.isFloat())
      return pow(base, convert(exponent, base.type()));
    if (!exponent.isFloat())
      return integerPower(base, exponent);
    // A float has too few digits for a whole power.
    Val exact = integerPower(base, castElement(exponent, DType::Int64));
    Val rounded = castElement(pow(convert(base, exponent.type()), exponent), dtype);
    return select(floor(exponent) == exponent, exact, rounded);
  });
}

/// From left to right, in groups, since a device may limit the tensors that one kernel reads.
template <Val (*Function)(Val, Val), bool Averages = false>
Expected<Results> variadic(Node &node) {
  constexpr size_t maxGroup = 32;
  Tensors all = node.inputs();
  Tensor total = all[0];
  ArrayRef<Tensor> rest = ArrayRef(all).drop_front();
  do {
    Tensors group = {total};
    llvm::append_range(group, rest.take_front(maxGroup - 1));
    rest = rest.drop_front(group.size() - 1);
    total = TRY(node.elementwise(total.dtype, group, [&](ArrayRef<Val> in) {
      Val combined = in[0];
      for (Val next : in.drop_front())
        combined = Function(combined, next);
      return Averages && rest.empty() ? combined / all.size() : combined;
    }));
  } while (!rest.empty());
  return total;
}

/// Before opset 13 it takes integers too.
Expected<Results> errorFunction(Node &node) {
  DType dtype = node.input(0).dtype;
  return node.map(dtype, node.input(0), [&](Val x) {
    return x.isFloat() ? erf(x) : castElement(erf(castElement(x, DType::Float)), dtype);
  });
}

Val negate(Val x) { return -x; }
Val reciprocal(Val x) { return 1 / x; }

Val sign(Val x) {
  Val notPositive = select(x < 0, x.like(-1), x);
  return select(x > 0, x.like(1), notPositive);
}

/// The `math` dialect calls these as ONNX does, in lower case.
Expected<Results> trigonometric(Node &node) {
  std::string name = node.opType().lower();
  return node.map(node.input(0).dtype, node.input(0), [&](Val x) { return mathOp(name, x); });
}

Expected<Results> arctangent(Node &node) {
  Tensor phase = phaseOf(node, node.input(0));
  return phase ? Results(phase) : trigonometric(node);
}

constexpr Operator operators[] = {
    {"Abs", 1, "N", "", unary<abs>},
    {"Acos", 7, "F", "", trigonometric},
    {"Acosh", 9, "F", "", trigonometric},
    {"Add", 1, "NN", broadcastAttributes, binary<(operator+)>},
    {"Asin", 7, "F", "", trigonometric},
    {"Asinh", 9, "F", "", trigonometric},
    {"Atan", 7, "F", "", arctangent},
    {"Atanh", 9, "F", "", trigonometric},
    {"Ceil", 1, "F", "", unary<ceil>},
    {"Cos", 7, "F", "", trigonometric},
    {"Cosh", 9, "F", "", trigonometric},
    {"Div", 1, "NN", broadcastAttributes, binary<divide>, "An integer divided by 0 is 0"},
    {"Erf", 9, "N", "", errorFunction},
    {"Exp", 1, "F", "", unary<exp>},
    {"Floor", 1, "F", "", unary<floor>},
    {"Log", 1, "F", "", unary<log>},
    {"Max", 1, "N*", "", variadic<max>},
    {"Mean", 1, "F*", "", variadic<(operator+), true>},
    {"Min", 1, "N*", "", variadic<min>},
    {"Mod", 10, "NN", "fmod", mod, "An integer modulo 0 is 0"},
    {"Mul", 1, "NN", broadcastAttributes, binary<(operator*)>},
    {"Neg", 1, "N", "", unary<negate>},
    {"Pow", 1, "Nn", broadcastAttributes, power},
    {"Reciprocal", 1, "F", "", unary<reciprocal>},
    {"Round", 11, "F", "", unary<roundEven>},
    {"Sign", 9, "N", "", unary<sign>},
    {"Sin", 7, "F", "", trigonometric},
    {"Sinh", 9, "F", "", trigonometric},
    {"Sqrt", 1, "F", "", unary<sqrt>},
    {"Sub", 1, "NN", broadcastAttributes, binary<(operator-)>},
    {"Sum", 1, "N*", "", variadic<(operator+)>},
    {"Tan", 7, "F", "", trigonometric},
    {"Tanh", 1, "F", "", unary<tanh>},
};

} // namespace

ArrayRef<Operator> arithmeticOperators() { return operators; }

} // namespace castnn::onnx

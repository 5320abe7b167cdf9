// Comparisons, logic, bits, selection and conversion.
#include "compiler/import/operators/Elementwise.h"
#include "compiler/import/tensors/LowBitTypes.h"

#include <cmath>

namespace castnn::onnx {
namespace {

template <Val (*Function)(Val, Val)>
Expected<Results> compare(Node &node) {
  return applyBinary(node, Function, DType::Bool);
}

Expected<Results> isNaN(Node &node) {
  return node.map(DType::Bool, node.input(0), [](Val x) { return x != x; });
}

Expected<Results> isInf(Node &node) {
  return node.map(DType::Bool, node.input(0), [&](Val x) {
    Val found = x.builder().boolean(false);
    if (node.flag("detect_positive", true))
      found = found | (x == HUGE_VAL);
    return node.flag("detect_negative", true) ? found | (x == -HUGE_VAL) : found;
  });
}

Expected<Results> bitShift(Node &node) {
  TRY(node.require("direction"));
  bool left = TRY(node.choice("direction", {"LEFT", "RIGHT"})) == "LEFT";
  int64_t bits = bitsOf(node.input(0).dtype);
  return applyBinary(node, [&](Val x, Val count) {
    // The longest shift that C defines already leaves nothing but the sign.
    if (!left && !x.isUnsigned())
      return x >> min(count.asUnsigned(), bits - 1).asUnsigned(false);
    Val safeCount = count & (bits - 1);
    Val shifted = left ? x << safeCount : x >> safeCount;
    return select(safeCount == count, shifted, x.like(0));
  });
}

Expected<Results> where(Node &node) {
  return node.elementwise(node.input(1).dtype, node.inputs(),
                          [](ArrayRef<Val> in) { return select(in[0], in[1], in[2]); });
}

Expected<Results> castTo(Node &node, DType to) {
  Tensor x = node.input(0);
  if (x.dtype != to && (x.dtype == DType::String || to == DType::String))
    return node.leaveToCaller(0, "converts between strings and numbers", to, x.sizes());
  if (!isLowBit(to) || x.dtype == to)
    return node.cast(x, to);
  MinifloatRounding rounding{node.flag("saturate", true),
                             TRY(node.choice("round_mode", {"up", "down", "nearest"}))};
  return node.map(to, x, [&](Val element) { return castElement(element, to, rounding); });
}

Expected<Results> cast(Node &node) {
  const bool givesStrings = dtypeNumbered(node.integer("to", 0)) == DType::String;
  return castTo(node, givesStrings ? DType::String : TRY(node.dtype("to")));
}

Expected<Results> castLike(Node &node) { return castTo(node, node.input(1).dtype); }

Expected<Results> bitCast(Node &node) {
  Tensor x = node.input(0);
  DType to = TRY(node.dtype("to"));
  if (bitsOf(to) != bitsOf(x.dtype))
    return makeError("{0} and {1} differ in width", nameOf(x.dtype), nameOf(to));
  mlir::MLIRContext *context = node.ir().getContext();
  return node.map(to, x, [&](Val element) {
    if (x.dtype == DType::Bool || to == DType::Bool)
      return castElement(element, to);
    return storedToComputed(bitcast(computedToStored(element, x.dtype), storedType(context, to)),
                            to);
  });
}

constexpr Operator operators[] = {
    {"And", 1, "BB", broadcastAttributes, binary<(operator&)>},
    {"BitCast", 26, "T", "to", bitCast},
    {"BitShift", 11, "II", "direction", bitShift},
    {"BitwiseAnd", 18, "II", "", binary<(operator&)>},
    {"BitwiseNot", 18, "I", "", unary<(operator~)>},
    {"BitwiseOr", 18, "II", "", binary<(operator|)>},
    {"BitwiseXor", 18, "II", "", binary<(operator^)>},
    {"Cast", 6, "T", "round_mode saturate to", cast},
    {"CastLike", 15, "Tt", "round_mode saturate", castLike},
    {"Equal", 1, "TT", broadcastAttributes, compare<(operator==)>},
    {"Greater", 1, "NN", broadcastAttributes, compare<(operator>)>},
    {"GreaterOrEqual", 12, "NN", "", compare<(operator>=)>},
    {"IsInf", 10, "F", "detect_negative detect_positive", isInf},
    {"IsNaN", 9, "F", "", isNaN},
    {"Less", 1, "NN", broadcastAttributes, compare<(operator<)>},
    {"LessOrEqual", 12, "NN", "", compare<(operator<=)>},
    {"Not", 1, "B", "", unary<(operator~)>},
    {"Or", 1, "BB", broadcastAttributes, binary<(operator|)>},
    {"Where", 9, "BTT", "", where},
    {"Xor", 1, "BB", broadcastAttributes, binary<(operator^)>},
};

} // namespace

ArrayRef<Operator> logicOperators() { return operators; }

} // namespace castnn::onnx

// A scalar or vector in IR, with C's operators, so that code which builds IR reads like its result.
#pragma once

#include "mlir/IR/Value.h"

#include <concepts>
#include <type_traits>

namespace castnn {

class Builder;

/// Operators choose the op by the operands' type, broadcast a scalar that meets a vector, and fold
/// constants. Integers wrap, and are signed unless an operand is marked unsigned.
class Val {
public:
  Val() = default;
  Val(Builder &builder, mlir::Value value, bool isUnsigned = false)
      : owner(&builder), value(value), unsignedFlag(isUnsigned) {}

  explicit operator bool() const { return static_cast<bool>(value); }
  mlir::Value get() const { return value; }
  Builder &builder() const { return *owner; }

  mlir::Type type() const { return value.getType(); }
  mlir::Type elementType() const;
  bool isFloat() const;
  /// 0 for a scalar.
  int64_t lanes() const;
  bool isUnsigned() const { return unsignedFlag; }
  Val asUnsigned(bool isUnsigned = true) const { return {*owner, value, isUnsigned}; }
  /// Suggests the name that printed source gives this value.
  Val named(const llvm::Twine &name) const;

  /// A constant of this value's type.
  template <typename T>
  Val like(T constant) const {
    if constexpr (std::is_floating_point_v<T>)
      return likeFloat(constant);
    else
      return likeInteger(static_cast<int64_t>(constant));
  }

private:
  Val likeFloat(double constant) const;
  Val likeInteger(int64_t constant) const;

  Builder *owner = nullptr;
  mlir::Value value;
  bool unsignedFlag = false;
};

using Vals = llvm::SmallVector<Val, 4>;

template <typename T>
concept Number = std::is_arithmetic_v<T>;

// Declares `name` for two values, and for a value and a number in either order.
#define CASTNN_BINARY(name)                                                                        \
  Val name(Val lhs, Val rhs);                                                                      \
  Val name(Val lhs, Number auto rhs) { return name(lhs, lhs.like(rhs)); }                          \
  Val name(Number auto lhs, Val rhs) { return name(rhs.like(lhs), rhs); }

CASTNN_BINARY(operator+)
CASTNN_BINARY(operator-)
CASTNN_BINARY(operator*)
/// As in C: an integer divisor must not be 0, nor -1 with the least dividend.
CASTNN_BINARY(operator/)
CASTNN_BINARY(operator%)
CASTNN_BINARY(operator&)
CASTNN_BINARY(operator|)
CASTNN_BINARY(operator^)
/// The count must be less than the width.
CASTNN_BINARY(operator<<)
CASTNN_BINARY(operator>>)
/// As in C, only `!=` holds for NaN.
CASTNN_BINARY(operator==)
CASTNN_BINARY(operator!=)
CASTNN_BINARY(operator<)
CASTNN_BINARY(operator<=)
CASTNN_BINARY(operator>)
CASTNN_BINARY(operator>=)
/// Both keep NaN.
CASTNN_BINARY(max)
CASTNN_BINARY(min)
CASTNN_BINARY(pow)
#undef CASTNN_BINARY

Val operator-(Val operand);
/// Flips every bit; on a bool, its negation.
Val operator~(Val operand);

Val select(Val condition, Val ifTrue, Val ifFalse);
/// `lhs * rhs + addend`, with one rounding where the target has the instruction.
Val fma(Val lhs, Val rhs, Val addend);
Val abs(Val operand);
Val sqrt(Val operand);
Val exp(Val operand);
Val log(Val operand);
Val tanh(Val operand);
Val erf(Val operand);
Val floor(Val operand);
Val ceil(Val operand);
Val roundEven(Val operand);
/// Any other one-operand op of the `math` dialect, such as "sin".
Val mathOp(llvm::StringRef name, Val operand);

/// Converts as C does, a bool counting as unsigned; to a bool, compares with zero.
Val convert(Val operand, mlir::Type element, bool toUnsigned = false);
Val bitcast(Val operand, mlir::Type element);
/// `operand` in each of `lanes` lanes; itself if it is a vector already or `lanes` is 0.
Val broadcast(Val operand, int64_t lanes);

} // namespace castnn

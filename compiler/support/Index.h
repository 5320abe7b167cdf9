// Symbolic index arithmetic that knows the range of each variable. Free of MLIR.
#pragma once

#include "compiler/support/Arithmetic.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace castnn {

/// A constant plus multiples of variables, quotients and remainders, always simplified. Ranges let
/// it see that `(i * 56 + j) / 56` is `i` when `j < 56`, so that views cost nothing once composed.
class Index {
public:
  struct Atom;
  struct Term {
    int64_t coefficient;
    std::shared_ptr<const Atom> atom;
  };

  Index(int64_t constant = 0) : constantPart(constant) {}

  /// Variable number `id`, which lies between `min` and `max`, both included.
  static Index variable(unsigned id, int64_t min, int64_t max);

  friend Index operator+(const Index &lhs, const Index &rhs);
  friend Index operator*(const Index &lhs, int64_t factor);
  friend Index operator-(const Index &lhs, const Index &rhs) { return lhs + rhs * -1; }
  /// Both round toward minus infinity, and need a positive divisor.
  friend Index operator/(const Index &lhs, int64_t divisor);
  friend Index operator%(const Index &lhs, int64_t divisor);
  Index &operator+=(const Index &rhs) { return *this = *this + rhs; }
  /// Equal forms. Different forms may still take equal values.
  bool operator==(const Index &rhs) const;

  /// Bounds on the value, both included; not always tight.
  int64_t min() const;
  int64_t max() const;

  int64_t constant() const { return constantPart; }
  /// Ordered by the last variable in each, so that what an outer loop fixes comes first.
  llvm::ArrayRef<Term> terms() const { return termList; }
  std::optional<int64_t> asConstant() const;

  bool dependsOn(unsigned id) const;
  /// Whether it has no variables but 0 to `count - 1`.
  bool dependsOnlyOnFirst(size_t count) const;
  /// Quotients and remainders, at any depth.
  int64_t countDivisions() const;
  /// How much the value grows with variable `id`; nothing if that is divided anywhere.
  std::optional<int64_t> strideOf(unsigned id) const;
  /// The strides of variables 0 to `count - 1`; nothing if any of them is divided.
  std::optional<Shape> strides(unsigned count) const;

  /// Puts `values[id]` in the place of each variable.
  Index substitute(llvm::ArrayRef<Index> values) const;
  /// Puts `replace(variable)` in the place of each variable.
  Index substitute(llvm::function_ref<Index(const Atom &)> replace) const;
  int64_t evaluate(llvm::ArrayRef<int64_t> values) const;
  std::string str() const;

private:
  friend struct IndexSimplifier;
  int64_t constantPart = 0;
  std::vector<Term> termList;
};

struct Index::Atom {
  enum class Kind : uint8_t { Variable, Quotient, Remainder };
  Kind kind;
  /// The variable, or the last one in `dividend`.
  unsigned id;
  int64_t min;
  int64_t max;
  Index dividend;
  int64_t divisor;
};

using Indices = llvm::SmallVector<Index, 4>;

/// Variables 0, 1, ... that run over `shape`.
Indices domainIndices(llvm::ArrayRef<int64_t> shape);
/// The sum of each index times its stride.
Index dot(llvm::ArrayRef<Index> indices, llvm::ArrayRef<int64_t> strides);
/// The row-major position of `indices` in `shape`, and its inverse.
Index linearize(llvm::ArrayRef<Index> indices, llvm::ArrayRef<int64_t> shape);
Indices delinearize(const Index &position, llvm::ArrayRef<int64_t> shape);
/// Whether the ranges of `at` show that it stays within `shape`.
bool isInside(llvm::ArrayRef<Index> at, llvm::ArrayRef<int64_t> shape);
/// `Index::substitute` on each of `indices`.
Indices substitute(llvm::ArrayRef<Index> indices, llvm::ArrayRef<Index> values);

} // namespace castnn

// Builds constants, loops and branches around `Val`s, and turns an `Index` into IR.
#pragma once

#include "compiler/emit/Val.h"
#include "compiler/support/Index.h"

#include "mlir/IR/Builders.h"

namespace castnn {

/// The range `begin, begin + step, ...` below `end`, and the name of its counter in source.
struct LoopRange {
  llvm::StringRef name;
  Index begin;
  Index end;
  int64_t step = 1;
};

class Builder {
public:
  Builder(const mlir::OpBuilder &ir, mlir::Location location) : opBuilder(ir), loc(location) {}
  Builder(const Builder &) = delete;
  Builder &operator=(const Builder &) = delete;
  ~Builder() = default;

  mlir::OpBuilder &ir() { return opBuilder; }
  mlir::Location location() const { return loc; }
  mlir::Type f32() { return opBuilder.getF32Type(); }

  Val wrap(mlir::Value value) { return {*this, value}; }
  /// Creates or folds an op with one result.
  template <typename Op, typename... Arguments>
  Val create(Arguments &&...arguments) {
    llvm::SmallVector<mlir::Value, 1> results;
    opBuilder.createOrFold<Op>(results, loc, std::forward<Arguments>(arguments)...);
    return wrap(results.front());
  }
  /// Creates or folds the op called `name`, with one result.
  Val apply(llvm::StringRef name, mlir::ValueRange operands, mlir::Type type,
            llvm::ArrayRef<mlir::NamedAttribute> attributes = {});

  /// A constant of any scalar or vector type.
  Val floating(double value, mlir::Type type);
  Val integer(int64_t value, mlir::Type type);
  Val boolean(bool value) { return integer(value ? 1 : 0, opBuilder.getI1Type()); }

  /// A new variable for a value of type `index` that lies between `min` and `max`, both included.
  Index bind(Val value, int64_t min, int64_t max);
  /// `index` as a value of type `index`.
  Val value(const Index &index);
  /// These fold when the ranges decide them.
  Val less(const Index &lhs, const Index &rhs);
  Val inRange(const Index &index, const Index &size);
  Index min(const Index &lhs, const Index &rhs);
  Index max(const Index &lhs, const Index &rhs);
  /// Those of `Index` if `rhs` is constant. Else no operand may be negative. A divisor of 0 counts
  /// as 1.
  Index multiply(const Index &lhs, const Index &rhs);
  Index divide(const Index &lhs, const Index &rhs);
  Index remainder(const Index &lhs, const Index &rhs);

  using CarryingBody = llvm::function_ref<Vals(const Index &counter, const Vals &carried)>;
  /// A loop that passes values from each trip to the next, and gives the last. One that makes a
  /// single trip, or none, leaves no loop in the IR.
  Vals loop(const LoopRange &range, const Vals &initial, CarryingBody body);
  void loop(const LoopRange &range, llvm::function_ref<void(const Index &)> body);
  /// One loop for each size, the first outermost.
  Vals loopNest(llvm::StringRef name, llvm::ArrayRef<Index> sizes, const Vals &initial,
                llvm::function_ref<Vals(const Indices &, const Vals &)> body);
  Vals whileLoop(const Vals &initial, llvm::function_ref<Val(const Vals &)> condition,
                 llvm::function_ref<Vals(const Vals &)> body);

  /// A branch on a scalar; only the side that is taken is built if `condition` is constant.
  Vals branch(Val condition, llvm::function_ref<Vals()> ifTrue, llvm::function_ref<Vals()> ifFalse);
  void when(Val condition, llvm::function_ref<void()> ifTrue,
            llvm::function_ref<void()> ifFalse = nullptr);

private:
  Val atomValue(const Index::Atom &atom);
  /// `values`, each as signed or unsigned as its counterpart in `model`.
  Vals wrapLike(mlir::ValueRange values, const Vals &model);

  mlir::OpBuilder opBuilder;
  mlir::Location loc;
  std::vector<mlir::Value> variables;
};

llvm::SmallVector<mlir::Value> valuesOf(llvm::ArrayRef<Val> vals);

} // namespace castnn

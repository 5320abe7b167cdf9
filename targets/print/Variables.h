// Decides which values of a kernel get a C variable, which share one, and what each is called.
#pragma once

#include "mlir/IR/Operation.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringMap.h"

namespace castnn {

/// Statements keep the generator's order, which C compilers largely follow and which decides how
/// many registers a loop needs. An accumulator is one variable, updated in place.
class Variables {
public:
  explicit Variables(mlir::Operation *kernel);

  /// Whether `op` is printed within the expressions that use it.
  bool isInline(mlir::Operation *op) const { return inlineOps.contains(op); }
  /// Whether `value` is held by the variable of a value that comes before it.
  bool isShared(mlir::Value value) const { return holders.contains(value); }
  bool areSame(mlir::Value first, mlir::Value second) const;
  /// The variables that `ops`, the next to be printed, would declare and that later statements of
  /// their block read. Each is given as its first value.
  llvm::SmallVector<mlir::Value> outliving(llvm::iterator_range<mlir::Block::iterator> ops) const;

  const std::string &nameOf(mlir::Value value);
  std::string freshName(llvm::StringRef stem);

private:
  void shareAccumulators(mlir::Operation *loop);
  void chooseInlineOps(mlir::Block &block);
  bool isReadAfter(mlir::Value value, mlir::Operation *last) const;
  mlir::Value holderOf(mlir::Value value) const;

  llvm::DenseSet<mlir::Operation *> inlineOps;
  llvm::DenseMap<mlir::Value, mlir::Value> holders;
  llvm::DenseMap<mlir::Value, std::string> names;
  llvm::StringMap<unsigned> stemCounts;
};

} // namespace castnn

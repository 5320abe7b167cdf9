// Builds graph operations on `Tensor`s. Unlike `GraphBuilder`, it minds ONNX's types, empty tensors
// and bounded sizes.
#pragma once

#include "compiler/evaluate/Evaluator.h"
#include "compiler/import/onnx/Limits.h"
#include "compiler/import/tensors/DataSymbols.h"
#include "compiler/import/tensors/StringDictionary.h"
#include "compiler/import/tensors/Types.h"

#include <deque>

namespace castnn::onnx {

/// The model is valid only where `margin` is not negative.
struct Requirement {
  SizeExpr margin;
  std::string reason;
  mlir::Location node;
};

struct GraphNode;

/// An output of a node that castnn cannot compute, and its caller can; see CallerValues.h.
struct CallerValue {
  const GraphNode *node;
  size_t output;
  /// Such as "makes new strings".
  std::string reason;
  /// As `--shape` takes it.
  std::string shape;
};

/// What all builders of one model share.
struct BuildState {
  /// Evaluates a tensor that depends on constants alone, within the limits.
  Expected<HostTensor> evaluate(mlir::Value tensor);

  mlir::OpBuilder ir;
  /// Gathers the constants, so that every subgraph can use them; it ends up first in the model.
  mlir::Block *constants = nullptr;
  Evaluator evaluator;
  /// What has been evaluated, and how many elements that took.
  llvm::DenseSet<mlir::Operation *> foldedOps;
  int64_t foldedElements = 0;
  /// Each symbolic size once, so that equal ones are equal `Size`s.
  Sizes symbolicSizes;
  std::deque<SizeExpr> extents;
  /// Pairs of sizes, the second of which came from broadcasting the first.
  std::vector<std::pair<Size, Size>> broadcasts;
  std::vector<Requirement> requirements;
  DataSymbols symbols;
  /// Conditions, each 0 or 1, that are 1 wherever the code that is being built runs.
  SizeExprs assumptions;
  StringDictionary strings;
  std::vector<CallerValue> callerValues;
};

/// A result of a routine, from inside the routine.
struct Buffer {
  Val load(ElementBuilder &b, ArrayRef<Index> at) const {
    return b.load(memref, at).asUnsigned(isUnsigned(dtype));
  }
  void store(ElementBuilder &b, ArrayRef<Index> at, Val element) const {
    b.store(element, memref, at);
  }

  mlir::Value memref;
  DType dtype;
};

class TensorBuilder {
public:
  TensorBuilder(BuildState &state, mlir::Location location) : state(state), loc(location) {}

  mlir::OpBuilder &ir() { return state.ir; }
  mlir::Location location() const { return loc; }
  GraphBuilder graph() { return {state.ir, loc}; }
  mlir::Type typeOf(DType dtype) { return computedType(loc.getContext(), dtype); }

  //===- Constants ---------------------------------------------------------------------------===//

  Expected<Tensor> constant(const TensorData &data);
  Tensor integerConstant(DType dtype, ArrayRef<int64_t> shape, ArrayRef<int64_t> values);
  Tensor floatConstant(DType dtype, ArrayRef<int64_t> shape, ArrayRef<double> values);
  Tensor stringConstant(ArrayRef<int64_t> shape, ArrayRef<std::string> values);
  StringDictionary &strings() { return state.strings; }
  /// One number, broadcast.
  Tensor fill(DType dtype, const Sizes &sizes, double value);

  bool isConstant(const Tensor &x) { return !x.isBounded() && state.evaluator.isConstant(x.value); }
  /// The elements of a tensor that depends on constants alone.
  Expected<HostTensor> evaluate(const Tensor &x) { return state.evaluate(x.value); }
  /// What is known at compile time of each element of a small integer or bool tensor.
  Expected<llvm::SmallVector<Interval>> ranges(const Tensor &x);
  /// What holds for all the elements of one of any size.
  Interval commonRange(const Tensor &x);
  /// The element at `position` of a vector of floats, if that is a constant.
  Expected<std::optional<double>> constantReal(const Tensor &x, int64_t position);

  /// `lhs - rhs` for two integer scalars, if the data cancels in it.
  std::optional<int64_t> difference(const Tensor &lhs, const Tensor &rhs);
  /// `x` with tight bounds. A list of sizes, none of which varies, becomes a constant.
  Tensor settle(Tensor x);

  /// Between the type that a model's argument has in memory and the type that it is computed in.
  /// Elements of fewer than 8 bits are packed in a vector of bytes.
  mlir::RankedTensorType storedTypeOf(DType dtype, ArrayRef<int64_t> shape);
  Tensor fromStored(mlir::Value stored, DType dtype, ArrayRef<int64_t> shape);
  mlir::Value toStored(const Tensor &x);

  //===- Symbolic sizes ----------------------------------------------------------------------===//

  /// One below 0 counts as 0.
  Size sizeOf(const SizeExpr &size);
  Sizes sizesOf(ArrayRef<SizeExpr> sizes);
  /// Each element of a small integer tensor, if it follows from constants and symbolic sizes.
  llvm::SmallVector<std::optional<SizeExpr>> symbolicValues(const Tensor &x);
  /// The same, and for a constant of any size.
  Expected<llvm::SmallVector<std::optional<SizeExpr>>> integerValues(const Tensor &x);
  /// The reverse.
  Tensor integerTensor(DType dtype, ArrayRef<int64_t> shape, ArrayRef<SizeExpr> values);

  /// Gives a run a status, for `reason`, if `margin` is negative. If it always is, the node fails.
  void requireMargin(const SizeExpr &margin, const llvm::Twine &reason);
  void requireEqual(const SizeExpr &lhs, const SizeExpr &rhs, const llvm::Twine &reason);
  /// Forgets the requirements from number `first` on, which are of code that never runs.
  void dropRequirements(size_t first);
  /// The one size of two that must be equal; nothing if they never are.
  std::optional<Size> unify(const Size &lhs, const Size &rhs);
  /// `x` with `sizes`, which its own must equal. A null tensor stays null.
  Expected<Tensor> conform(const Tensor &x, StringRef role, const Sizes &sizes);

  //===- Sizes that the data decides ---------------------------------------------------------===//

  /// A size that `body` computes as an `i64`. It is static or symbolic if what `body` reads is, and
  /// else a new data symbol, to which `--bound` applies. A run fails if it is negative or above
  /// `most`. A constant is left for `checkShape` to judge.
  Expected<Size> computeSize(ElementBody body, const SizeExpr &most = maxElements);
  /// The same for any integer within `valid`, with no `--bound`.
  Expected<SizeExpr> computeInteger(ElementBody body, Interval valid);
  /// A new data symbol for an `int64` scalar.
  SizeExpr bind(const Tensor &scalar, int64_t low, const SizeBound &high);
  /// Two new data symbols with random bits.
  SizeExprs drawKey();
  DataSymbols &symbols() { return state.symbols; }

  /// Whether `condition` is 1, if it is constant or follows from an assumption.
  std::optional<bool> decided(const SizeExpr &condition) const;
  /// Lasts until the end of the branch or the loop's body that is being built.
  void assume(const SizeExpr &condition) { state.assumptions.push_back(condition); }
  /// Runs `build`, and then forgets the data symbols and the assumptions that it added.
  Error scoped(function_ref<Error()> build);

  //===- Views -------------------------------------------------------------------------------===//

  /// `at` takes an index of the result to an index of `x`.
  Tensor view(const Tensor &x, const Sizes &sizes, function_ref<Indices(ArrayRef<Index>)> at);
  /// `sizes` hold as many elements as `x`; where either is bounded, the run checks that.
  Tensor reshape(const Tensor &x, const Sizes &sizes);
  Tensor transpose(const Tensor &x, ArrayRef<int64_t> permutation);
  Tensor moveAxis(const Tensor &x, int64_t from, int64_t to);
  Tensor slice(const Tensor &x, int64_t axis, int64_t begin, Size size, int64_t step = 1);
  /// The first `sizes` positions along each axis.
  Tensor prefix(const Tensor &x, const Sizes &sizes);
  /// The reverse: a copy of `x` at the start of a tensor of `shape`, whose rest is junk. It costs
  /// the sizes of `x`, and needs no more of it, whatever the result's users seem to need.
  Tensor withRoom(const Tensor &x, ArrayRef<int64_t> shape);
  /// Position `index` of `axis`, without that axis.
  Tensor pick(const Tensor &x, int64_t axis, int64_t index);
  Tensor unsqueeze(const Tensor &x, int64_t axis);

  /// NumPy's rule; `broadcast` then takes either operand to the result.
  Expected<Sizes> broadcastSizes(const Sizes &lhs, const Sizes &rhs);
  Tensor broadcast(const Tensor &x, const Sizes &sizes);
  /// Checks that `x` broadcasts to `sizes`, which it must not enlarge.
  Expected<Tensor> broadcastTo(const Tensor &x, const Sizes &sizes);
  Expected<Tensor> concat(ArrayRef<Tensor> parts, int64_t axis);

  //===- Computations ------------------------------------------------------------------------===//

  Tensor map(DType dtype, const Sizes &sizes, ElementBody body);
  /// Applies `function` to each element.
  Tensor map(DType dtype, const Tensor &x, function_ref<Val(Val)> function);
  /// Applies `function` to the elements of operands that are broadcast to each other.
  Expected<Tensor> elementwise(DType dtype, ArrayRef<Tensor> operands,
                               function_ref<Val(ArrayRef<Val>)> function);
  Tensor cast(const Tensor &x, DType to);
  /// The product of `sizes`.
  Size count(const Sizes &sizes);
  /// The sizes as a vector, as ONNX's Shape gives them.
  Tensor sizeVector(const Sizes &sizes);

  /// The domain of `body` is `sizes` followed by `over`; junk in `over` is left out.
  Tensor reduce(DType dtype, const Sizes &sizes, graph::Combiner combiner, const Sizes &over,
                ElementBody body, Epilogue epilogue = nullptr);
  /// Combines `term` of each element along `axes`, which remain with size 1 if `keep`.
  /// `term` gets the element and its indices in `x`.
  Tensor reduceAxes(const Tensor &x, ArrayRef<int64_t> axes, bool keep, graph::Combiner combiner,
                    function_ref<Val(ElementBuilder &, Val, ArrayRef<Index>)> term = nullptr,
                    Epilogue epilogue = nullptr);
  /// The first or last position of the greatest or least element along `axis`, which remains with
  /// size 1. NaN counts as both.
  Tensor argExtreme(const Tensor &x, int64_t axis, bool greatest, bool last);
  /// Each result starts as a copy of one of `inits`, and has its type and sizes.
  Tensors routine(ArrayRef<Tensor> inits, const Sizes &tasks,
                  function_ref<void(ElementBuilder &, ArrayRef<Buffer>)> body);
  /// The same with results of one type that start as junk.
  Tensors routine(DType dtype, ArrayRef<Sizes> results, const Sizes &tasks,
                  function_ref<void(ElementBuilder &, ArrayRef<Buffer>)> body);
  /// NumPy's `matmul`. With an epilogue `rhs` is one matrix, and all rows are one dimension.
  Expected<Tensor> matmul(const Tensor &lhs, const Tensor &rhs, Epilogue epilogue = nullptr);

  /// Runs `build`; if that fails, removes all that it built.
  Error attempt(function_ref<Error()> build);
  std::vector<Requirement> &requirements() { return state.requirements; }

private:
  mlir::Value hostConstant(const HostTensor &host);
  Tensor empty(DType dtype, const Sizes &sizes);
  Expected<std::optional<SizeExpr>> followValue(const Tensor &scalar);
  SizeExpr bindValue(const Tensor &scalar, int64_t low, const SizeBound &high);
  Tensor regroup(const Tensor &x, const Sizes &sizes);
  Size broadcastSize(const Size &lhs, const Size &rhs);
  Tensor concatSymbolic(ArrayRef<Tensor> parts, int64_t axis, const Sizes &sizes);

  BuildState &state;
  mlir::Location loc;
};

/// `Max` or `Min` as `dtype` needs it.
graph::Combiner extremeOf(DType dtype, bool greatest);

} // namespace castnn::onnx

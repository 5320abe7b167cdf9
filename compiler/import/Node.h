// One ONNX node as its operator's function sees it: operands, attributes and a builder.
#pragma once

#include "compiler/import/onnx/Model.h"
#include "compiler/import/tensors/Datum.h"
#include "compiler/import/tensors/TensorBuilder.h"

namespace castnn::onnx {

class GraphImporter;
struct Scope;

class Node : public TensorBuilder {
public:
  Node(GraphImporter &importer, Scope &scope, const GraphNode &source, mlir::Location location,
       int64_t opset, llvm::SmallVector<Datum> operands);

  StringRef opType() const { return source.opType; }
  int64_t opset() const { return version; }
  int64_t outputCount() const { return std::ssize(source.outputs); }
  /// Whether the node has an output at `index`.
  bool wants(size_t index) const {
    return index < source.outputs.size() && !source.outputs[index].empty();
  }

  //===- Operands, which match the operator's signature --------------------------------------===//

  ArrayRef<Datum> operands() const { return operandList; }
  /// Null if it is optional and left out.
  Tensor input(size_t index) const;
  /// All from `first` on.
  Tensors inputs(size_t first = 0) const;
  const Sequence &sequence(size_t index) const { return std::get<Sequence>(operandList[index]); }

  /// The values of an operand that must be known at compile time; none if it is left out.
  Expected<Shape> knownIntegers(size_t index);
  Expected<llvm::SmallVector<double>> knownReals(size_t index);
  /// The same for an operand of one element.
  Expected<int64_t> knownInteger(size_t index, int64_t fallback = 0);
  Expected<double> knownReal(size_t index, double fallback = 0);
  /// An operand that gives sizes, each as `computeSize` does; none if it is left out.
  Expected<Sizes> givenSizes(size_t index, const SizeExpr &most = maxElements);
  /// Says that an operand is not known, and how to make it so.
  Error notKnown(size_t index);
  /// Such as "; fix it with --const n=VALUE", if the operand comes from small inputs of the model
  /// alone.
  std::string remedyFor(size_t index);
  /// An operand of one element, as a scalar; null if it is left out.
  Expected<Tensor> scalar(size_t index);

  //===- Attributes; one of the wrong kind gives the fallback, and then fails the node -------===//

  bool has(StringRef name) const { return attribute(name) != nullptr; }
  Error require(StringRef name) const;
  int64_t integer(StringRef name, int64_t fallback);
  bool flag(StringRef name, bool fallback = false);
  double real(StringRef name, double fallback);
  StringRef text(StringRef name, StringRef fallback = "");
  /// These are empty if the attribute is missing.
  ArrayRef<int64_t> integers(StringRef name);
  ArrayRef<float> reals(StringRef name);
  ArrayRef<std::string> texts(StringRef name);

  /// One of `options`; the first is the default.
  Expected<StringRef> choice(StringRef name, ArrayRef<StringRef> options);
  Expected<int64_t> axis(StringRef name, int64_t fallback, int64_t rank);
  /// Without a fallback, the attribute is required.
  Expected<DType> dtype(StringRef name, DType fallback = DType::Undefined);
  /// A size of at least `least`.
  Expected<int64_t> size(StringRef name, int64_t fallback, int64_t least);
  Expected<int64_t> requiredSize(StringRef name, int64_t least = 1);
  /// `count` sizes of at least `least`, which is also their default.
  Expected<Shape> sizes(StringRef name, int64_t count, int64_t least);
  Expected<Tensor> tensor(StringRef name);
  Expected<const Graph *> subgraph(StringRef name);
  /// A list that is an attribute in old opsets, and an operand in new ones.
  Expected<Shape> integersFrom(StringRef name, size_t index);

  //===- The rest of the model ---------------------------------------------------------------===//

  /// Builds one of the node's subgraphs at the insertion point.
  Expected<Results> inlineGraph(const Graph &graph, ArrayRef<Datum> arguments);
  /// A node with the same attributes, for an operator that is defined through another.
  Node withOperands(llvm::SmallVector<Datum> others, int64_t otherOpset) const {
    return {importer, scope, source, location(), otherOpset, std::move(others)};
  }
  /// Stands in for an output that castnn cannot compute, because the node does `reason`. The import
  /// goes on, so that its refusal can name the last such values, which the caller may pass in.
  Tensor leaveToCaller(size_t output, StringRef reason, DType dtype, const Sizes &sizes);
  /// Counts work that the node does for each of `count` tensors toward the limit on nodes.
  Error countAsNodes(size_t count);

  //===- For `applyOperator` -----------------------------------------------------------------===//

  /// Fails if an attribute that was read is of the wrong kind.
  Error checkAttributeKinds() const;

private:
  const Attribute *attribute(StringRef name) const;
  template <typename T>
  ArrayRef<T> list(StringRef name, std::vector<T> Attribute::*member, StringRef kind, bool single);
  Error checkSingle(size_t index) const;

  GraphImporter &importer;
  Scope &scope;
  const GraphNode &source;
  int64_t version;
  llvm::SmallVector<Datum> operandList;
  std::string attributeError;
};

/// An axis that may count from the end, as one that does not.
Expected<int64_t> normalizeAxis(int64_t axis, int64_t rank);
/// The same for several, which must differ. They keep their order.
Expected<Shape> normalizeAxes(ArrayRef<int64_t> axes, int64_t rank);
/// The same in rising order, where an axis may be named twice, as other runtimes allow.
Expected<Shape> distinctAxes(ArrayRef<int64_t> axes, int64_t rank);

/// These call the operand `role` in their errors.
Error expectRank(const Tensor &x, StringRef role, int64_t rank);
Error expectRankAtLeast(const Tensor &x, StringRef role, int64_t rank);
/// A null tensor passes.
Error expectShape(const Tensor &x, StringRef role, ArrayRef<int64_t> shape);

} // namespace castnn::onnx

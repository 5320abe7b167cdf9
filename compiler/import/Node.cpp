// Checks and hands out a node's operands and attributes.
#include "compiler/import/Node.h"

#include "compiler/import/GraphImporter.h"
#include "compiler/import/onnx/ImportOptions.h"
#include "compiler/import/onnx/Limits.h"
#include "compiler/support/ShellWord.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

namespace castnn::onnx {

/// A tensor that gives a shape, axes or pads has no more elements than this.
constexpr int64_t maxShapingElements = 2 * maxRank;

Node::Node(GraphImporter &importer, Scope &scope, const GraphNode &source, mlir::Location location,
           int64_t opset, llvm::SmallVector<Datum> operands)
    : TensorBuilder(importer.state(), location), importer(importer), scope(scope), source(source),
      version(opset), operandList(std::move(operands)) {}

Tensor Node::input(size_t index) const {
  const Tensor *tensor =
      index < operandList.size() ? std::get_if<Tensor>(&operandList[index]) : nullptr;
  return tensor ? *tensor : Tensor();
}

Tensors Node::inputs(size_t first) const {
  Tensors tensors;
  for (size_t index = first; index < operandList.size(); ++index)
    tensors.push_back(input(index));
  return tensors;
}

namespace {

/// What a tensor is computed from, apart from constants.
struct Sources {
  explicit Sources(const Tensor &x) {
    llvm::SetVector<mlir::Value> tensors;
    tensors.insert(x.value);
    add(x.sizes().exprs());
    for (size_t next = 0; next < tensors.size(); ++next) {
      mlir::Operation *op = tensors[next].getDefiningOp();
      if (!op) {
        arguments.push_back(tensors[next]);
        continue;
      }
      tensors.insert_range(graph::tensorsUsedBy(op));
      op->walk([&](mlir::Operation *inner) {
        if (graph::SizesAttr sizes = graph::sizesOf(inner))
          add(sizes.getValues());
      });
    }
  }

  void add(ArrayRef<SizeExpr> sizes) {
    hasSymbols |= llvm::any_of(sizes, std::mem_fn(&SizeExpr::varies));
    hasDataSymbols |= llvm::any_of(sizes, std::mem_fn(&SizeExpr::dependsOnData));
  }

  /// Inputs of the model, and values that loops carry.
  llvm::SmallVector<mlir::Value> arguments;
  bool hasSymbols = false;
  bool hasDataSymbols = false;
};

} // namespace

std::string Node::remedyFor(size_t index) {
  const Sources sources(input(index));
  std::string remedy;
  for (mlir::Value value : sources.arguments) {
    auto name = llvm::dyn_cast<mlir::NameLoc>(value.getLoc());
    if (!name || !llvm::isa<mlir::func::FuncOp>(value.getParentRegion()->getParentOp()) ||
        graph::typeOf(value).getNumElements() > maxShapingElements)
      return "";
    remedy += " --const " + shellWord(name.getName().str() + "=VALUE");
  }
  return remedy.empty() || sources.hasSymbols ? "" : "; fix it with" + remedy;
}

Error Node::notKnown(size_t index) {
  if (const Sources sources(input(index));
      sources.hasSymbols && !sources.hasDataSymbols && sources.arguments.empty())
    return makeError("input {0} ('{1}') must be known at compile time, but follows a size that "
                     "varies; give that size one value, or a list of values, in place of its range",
                     index, source.inputs[index]);
  return makeError("input {0} ('{1}') must be known at compile time, but depends on the data{2}",
                   index, source.inputs[index], remedyFor(index));
}

Expected<Shape> Node::knownIntegers(size_t index) {
  Shape values;
  Tensor x = input(index);
  if (!x)
    return values;
  if (!isConstant(x) && (x.isBounded() || x.elementCount() > maxShapingElements))
    return notKnown(index);
  for (Interval range : TRY(ranges(x))) {
    if (range.min != range.max)
      return notKnown(index);
    values.push_back(range.min);
  }
  return values;
}

Expected<llvm::SmallVector<double>> Node::knownReals(size_t index) {
  if (!input(index))
    return llvm::SmallVector<double>();
  if (!isConstant(input(index)))
    return notKnown(index);
  return TRY(evaluate(cast(input(index), DType::Double))).floats();
}

Error Node::checkSingle(size_t index) const {
  if (Tensor x = input(index); x.elementCount() != 1)
    return makeError("input {0} ('{1}') must be one number, not {2}", index, source.inputs[index],
                     x.str());
  return Error::success();
}

Expected<int64_t> Node::knownInteger(size_t index, int64_t fallback) {
  if (!input(index))
    return fallback;
  TRY(checkSingle(index));
  return TRY(knownIntegers(index))[0];
}

Expected<double> Node::knownReal(size_t index, double fallback) {
  if (!input(index))
    return fallback;
  TRY(checkSingle(index));
  return TRY(knownReals(index))[0];
}

Expected<Sizes> Node::givenSizes(size_t index, const SizeExpr &most) {
  // Each may become a symbol, with a step in every run.
  constexpr int64_t mostComputed = 256;
  Tensor x = input(index);
  if (!x || isConstant(x) || x.isBounded() || x.elementCount() > mostComputed)
    return Sizes(TRY(knownIntegers(index)));
  Sizes sizes;
  auto next = [&](ElementBuilder &b) {
    return castElement(x.read(b, delinearize(std::ssize(sizes), x.shape())), DType::Int64);
  };
  while (std::ssize(sizes) < x.elementCount())
    sizes.push_back(TRY(computeSize(next, most)));
  return sizes;
}

Expected<Tensor> Node::scalar(size_t index) {
  if (!input(index))
    return Tensor();
  if (!input(index).isBounded())
    TRY(checkSingle(index));
  return reshape(input(index), {});
}

const Attribute *Node::attribute(StringRef name) const {
  for (const Attribute &candidate : source.attributes)
    if (candidate.name == name)
      return scope.frame.resolve(candidate);
  return nullptr;
}

Error Node::require(StringRef name) const {
  return has(name) ? Error::success() : makeError("the attribute '{0}' is missing", name);
}

template <typename T>
ArrayRef<T> Node::list(StringRef name, std::vector<T> Attribute::*member, StringRef kind,
                       bool single) {
  const Attribute *found = attribute(name);
  if (!found)
    return {};
  ArrayRef<T> values = found->*member;
  bool holdsNothing = found->ints.empty() && found->floats.empty() && found->strings.empty() &&
                      !found->tensor && !found->graph;
  if (single ? values.size() == 1 : !values.empty() || holdsNothing)
    return values;
  attributeError = llvm::formatv("the attribute '{0}' must be {1}", name, kind);
  return {};
}

int64_t Node::integer(StringRef name, int64_t fallback) {
  ArrayRef<int64_t> values = list(name, &Attribute::ints, "an integer", true);
  return values.empty() ? fallback : values[0];
}

bool Node::flag(StringRef name, bool fallback) {
  // Runtimes disagree on what other numbers mean.
  int64_t value = integer(name, fallback ? 1 : 0);
  if (value != 0 && value != 1)
    attributeError = llvm::formatv("the attribute '{0}' must be 0 or 1", name);
  return value != 0;
}

double Node::real(StringRef name, double fallback) {
  ArrayRef<float> values = list(name, &Attribute::floats, "a float", true);
  return values.empty() ? fallback : values[0];
}

StringRef Node::text(StringRef name, StringRef fallback) {
  ArrayRef<std::string> values = list(name, &Attribute::strings, "a string", true);
  return values.empty() ? fallback : values[0];
}

ArrayRef<int64_t> Node::integers(StringRef name) {
  return list(name, &Attribute::ints, "a list of integers", false);
}

ArrayRef<float> Node::reals(StringRef name) {
  return list(name, &Attribute::floats, "a list of floats", false);
}

ArrayRef<std::string> Node::texts(StringRef name) {
  return list(name, &Attribute::strings, "a list of strings", false);
}

Expected<StringRef> Node::choice(StringRef name, ArrayRef<StringRef> options) {
  StringRef value = text(name);
  if (value.empty())
    return options[0];
  if (!llvm::is_contained(options, value))
    return makeError("'{0}' is \"{1}\", but must be one of {2}", name, value,
                     llvm::join(options, ", "));
  return value;
}

Expected<int64_t> Node::axis(StringRef name, int64_t fallback, int64_t rank) {
  return normalizeAxis(integer(name, fallback), rank);
}

Expected<DType> Node::dtype(StringRef name, DType fallback) {
  if (fallback == DType::Undefined)
    TRY(require(name));
  DType dtype = dtypeNumbered(integer(name, static_cast<int64_t>(fallback)));
  TRY(checkSupported(dtype));
  return dtype;
}

static Error checkSize(StringRef name, int64_t size, int64_t least) {
  if (size < least || size > maxElements)
    return makeError("'{0}' has the value {1}, but must be at {2} {3}", name, size,
                     size < least ? "least" : "most", size < least ? least : maxElements);
  return Error::success();
}

Expected<int64_t> Node::size(StringRef name, int64_t fallback, int64_t least) {
  int64_t value = integer(name, fallback);
  TRY(checkSize(name, value, least));
  return value;
}

Expected<int64_t> Node::requiredSize(StringRef name, int64_t least) {
  TRY(require(name));
  return size(name, least, least);
}

Expected<Shape> Node::sizes(StringRef name, int64_t count, int64_t least) {
  ArrayRef<int64_t> values = integers(name);
  if (values.empty())
    return Shape(count, least);
  if (std::ssize(values) != count)
    return makeError("'{0}' has {1} values, but needs {2}", name, values.size(), count);
  for (int64_t value : values)
    TRY(checkSize(name, value, least));
  return Shape(values);
}

Expected<Tensor> Node::tensor(StringRef name) {
  TRY(require(name));
  if (!attribute(name)->tensor)
    return makeError("the attribute '{0}' must be a tensor", name);
  return constant(TRY(importer.loader().load(*attribute(name)->tensor)));
}

Expected<const Graph *> Node::subgraph(StringRef name) {
  TRY(require(name));
  if (!attribute(name)->graph)
    return makeError("the attribute '{0}' must be a graph", name);
  return attribute(name)->graph.get();
}

Expected<Shape> Node::integersFrom(StringRef name, size_t index) {
  if (has(name))
    return Shape(integers(name));
  return knownIntegers(index);
}

Expected<Results> Node::inlineGraph(const Graph &graph, ArrayRef<Datum> arguments) {
  Scope inner{scope.frame, &scope};
  return importer.call(graph, inner, arguments);
}

Tensor Node::leaveToCaller(size_t output, StringRef reason, DType dtype, const Sizes &sizes) {
  ShapeRange shape(llvm::map_range(sizes.exprs(), std::mem_fn(&SizeExpr::range)));
  if (wants(output))
    importer.state().callerValues.push_back({&source, output, reason.str(), shapeOption(shape)});
  return fill(dtype, sizes, 0);
}

Error Node::countAsNodes(size_t count) { return importer.countNodes(count); }

Error Node::checkAttributeKinds() const {
  return attributeError.empty() ? Error::success() : llvm::createStringError(attributeError);
}

Expected<int64_t> normalizeAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    return makeError("axis {0} is out of range for a rank of {1}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Expected<Shape> normalizeAxes(ArrayRef<int64_t> axes, int64_t rank) {
  Shape result;
  for (int64_t given : axes) {
    int64_t axis = TRY(normalizeAxis(given, rank));
    if (llvm::is_contained(result, axis))
      return makeError("axis {0} is given twice", axis);
    result.push_back(axis);
  }
  return result;
}

Expected<Shape> distinctAxes(ArrayRef<int64_t> axes, int64_t rank) {
  Shape result;
  for (int64_t given : axes)
    result.push_back(TRY(normalizeAxis(given, rank)));
  llvm::sort(result);
  result.erase(llvm::unique(result), result.end());
  return result;
}

Error expectRank(const Tensor &x, StringRef role, int64_t rank) {
  if (x.rank() != rank)
    return makeError("{0} must have rank {1}, but is {2}", role, rank, x.str());
  return Error::success();
}

Error expectRankAtLeast(const Tensor &x, StringRef role, int64_t rank) {
  if (x.rank() < rank)
    return makeError("{0} must have rank {1} or more, but is {2}", role, rank, x.str());
  return Error::success();
}

Error expectShape(const Tensor &x, StringRef role, ArrayRef<int64_t> shape) {
  if (x && x.shape() != shape)
    return makeError("{0} must have the shape {1}, but is {2}", role, toString(shape), x.str());
  return Error::success();
}

} // namespace castnn::onnx

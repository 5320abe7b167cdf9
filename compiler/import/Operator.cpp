// Looks operators up, checks operands against their signatures, and lists them for the manual.
#include "compiler/import/Operator.h"

#include "compiler/import/Import.h"
#include "compiler/import/StringOperands.h"
#include "compiler/import/tensors/LargeScores.h"
#include "compiler/support/Suggestion.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

#include <map>

namespace castnn::onnx {

// Family `x` is the function `xOperators`. To add one, add its file and its line.
#define CASTNN_OPERATOR_FAMILIES(FAMILY)                                                           \
  FAMILY(activation)                                                                               \
  FAMILY(arithmetic)                                                                               \
  FAMILY(attention)                                                                                \
  FAMILY(blockQuantized)                                                                           \
  FAMILY(blockedLayer)                                                                             \
  FAMILY(channelsLast)                                                                             \
  FAMILY(control)                                                                                  \
  FAMILY(convolution)                                                                              \
  FAMILY(creation)                                                                                 \
  FAMILY(determinant)                                                                              \
  FAMILY(diffusion)                                                                                \
  FAMILY(einsum)                                                                                   \
  FAMILY(encoder)                                                                                  \
  FAMILY(experimental)                                                                             \
  FAMILY(forerunner)                                                                               \
  FAMILY(fourier)                                                                                  \
  FAMILY(fusedLayer)                                                                               \
  FAMILY(gather)                                                                                   \
  FAMILY(groupQueryAttention)                                                                      \
  FAMILY(image)                                                                                    \
  FAMILY(linearAttention)                                                                          \
  FAMILY(linearModel)                                                                              \
  FAMILY(logic)                                                                                    \
  FAMILY(loss)                                                                                     \
  FAMILY(map)                                                                                      \
  FAMILY(matrix)                                                                                   \
  FAMILY(multiHeadAttention)                                                                       \
  FAMILY(normalization)                                                                            \
  FAMILY(padding)                                                                                  \
  FAMILY(pooling)                                                                                  \
  FAMILY(preprocessing)                                                                            \
  FAMILY(quantized)                                                                                \
  FAMILY(quantizedLayer)                                                                           \
  FAMILY(quantizedGemm)                                                                            \
  FAMILY(random)                                                                                   \
  FAMILY(recurrent)                                                                                \
  FAMILY(reduction)                                                                                \
  FAMILY(resize)                                                                                   \
  FAMILY(roi)                                                                                      \
  FAMILY(rotary)                                                                                   \
  FAMILY(sampling)                                                                                 \
  FAMILY(selection)                                                                                \
  FAMILY(sequence)                                                                                 \
  FAMILY(shape)                                                                                    \
  FAMILY(slicing)                                                                                  \
  FAMILY(softmax)                                                                                  \
  FAMILY(spectrum)                                                                                 \
  FAMILY(suppression)                                                                              \
  FAMILY(svm)                                                                                      \
  FAMILY(text)                                                                                     \
  FAMILY(tfIdf)                                                                                    \
  FAMILY(transformer)                                                                              \
  FAMILY(tree)

#define CASTNN_DECLARE_FAMILY(family) ArrayRef<Operator> family##Operators();
CASTNN_OPERATOR_FAMILIES(CASTNN_DECLARE_FAMILY)
#undef CASTNN_DECLARE_FAMILY

/// By name, then by first opset.
using Table = std::map<StringRef, std::map<int64_t, const Operator *>>;

static const Table &table() {
  static const Table rows = [] {
    Table all;
#define CASTNN_LIST_FAMILY(family) family##Operators(),
    for (ArrayRef<Operator> family : {CASTNN_OPERATOR_FAMILIES(CASTNN_LIST_FAMILY)})
      for (const Operator &row : family)
        all[row.name][row.since] = &row;
#undef CASTNN_LIST_FAMILY
    return all;
  }();
  return rows;
}

const Operator *findOperator(StringRef name, int64_t opset) {
  auto versions = table().find(name);
  if (versions == table().end())
    return nullptr;
  auto after = versions->second.upper_bound(opset);
  return (after == versions->second.begin() ? after : std::prev(after))->second;
}

/// What `letter` asks for, if `operand` is not that.
static StringRef unmetKind(char letter, const Datum &operand) {
  if (letter == '?' || letter == 'S')
    return letter == 'S' && !std::holds_alternative<Sequence>(operand) ? "a sequence" : "";
  if (!std::holds_alternative<Tensor>(operand))
    return "a tensor";
  DType dtype = std::get<Tensor>(operand).dtype;
  switch (llvm::toUpper(letter)) {
  case 'F': return isFloat(dtype) ? "" : "of floats";
  case 'I': return isInteger(dtype) ? "" : "of integers";
  case 'N': return isFloat(dtype) || isInteger(dtype) ? "" : "of numbers";
  case 'B': return dtype == DType::Bool ? "" : "of bools";
  case 'K': return isInteger(dtype) || dtype == DType::Bool ? "" : "of integers or bools";
  default: return "";
  }
}

static Error checkSignature(StringRef signature, const Node &node) {
  bool repeats = signature.consume_back("*");
  auto [required, optional] = signature.split('|');
  std::string letters = (required + optional).str();
  size_t count = node.operands().size();
  if (count < required.size())
    return makeError("it has {0} inputs, but needs {1}", count, required.size());

  std::map<char, DType> dtypes;
  for (auto [index, operand] : llvm::enumerate(node.operands())) {
    bool isLeftOut = std::holds_alternative<std::monostate>(operand);
    if (isLeftOut && index >= required.size() && (!repeats || index + 1 < letters.size()))
      continue;
    if (index >= letters.size() && !repeats)
      return makeError("it has {0} inputs, but takes at most {1}", count, letters.size());
    char letter = letters[std::min(index, letters.size() - 1)];
    Tensor x = node.input(index);
    if (StringRef kind = unmetKind(letter, operand); !kind.empty())
      return makeError("input {0} must be {1}, but is {2}", index, kind,
                       x ? x.str() : std::string(isLeftOut ? "missing" : "a sequence"));
    if (x && llvm::isUpper(letter) && dtypes.emplace(letter, x.dtype).first->second != x.dtype)
      return makeError("input {0} is {1}, but must be {2} like an earlier one", index, x.str(),
                       nameOf(dtypes[letter]));
  }
  return Error::success();
}

/// A requirement that no size meets is a fault of the model or of its ranges.
static Error checkRequirements(ArrayRef<Requirement> requirements) {
  for (const Requirement &requirement : requirements)
    if (requirement.margin.max() < 0)
      return makeError("{0}, at every size in the inputs' ranges", requirement.reason);
  return Error::success();
}

Error checkAttributeNames(const Operator &row, const GraphNode &node) {
  llvm::SmallVector<StringRef> known;
  llvm::SplitString(row.attributes, known);
  llvm::StringSet<> seen;
  for (const Attribute &attribute : node.attributes) {
    StringRef name = attribute.name;
    if (!seen.insert(name).second)
      return makeError("the attribute '{0}' is given twice", name);
    // Tools mark their own notes with an underscore, and opset 1 has a hint on reusing memory.
    if (!llvm::is_contained(known, name) && !name.starts_with("_") && name != "consumed_inputs")
      return makeError("it has no attribute '{0}' in this opset{1}", name, suggestion(name, known));
  }
  return Error::success();
}

static Expected<Results> buildNode(const Operator &row, Node &node) {
  TRY(checkSignature(row.signature, node));
  TRY(checkStringOperands(row.name, node));
  auto checkSize = passesScoresOn(row.name) ? checkScoresShape : checkShape;
  for (const Datum &operand : node.operands())
    if (const auto *x = std::get_if<Tensor>(&operand); x && *x)
      TRY(checkSize(x->shape()));
  size_t earlierRequirements = node.requirements().size();
  Expected<Results> results = row.import(node);
  // What failed halfway may be a branch, whose requirements do not hold for the whole model.
  if (!results)
    node.dropRequirements(earlierRequirements);
  if (Error error = node.checkAttributeKinds()) {
    llvm::consumeError(results.takeError());
    return error;
  }
  if (!results)
    return results;
  // A branch or a loop's body may never run; its operator knows when it does.
  if (llvm::isa<mlir::func::FuncOp>(node.ir().getInsertionBlock()->getParentOp()))
    TRY(checkRequirements(ArrayRef(node.requirements()).drop_front(earlierRequirements)));
  for (Datum &result : *results) {
    Tensor *x = std::get_if<Tensor>(&result);
    if (!x)
      continue;
    assert(x->elementType() == node.typeOf(x->dtype));
    TRY(checkSize(x->shape()));
    *x = node.settle(*x);
  }
  return results;
}

Expected<Results> applyOperator(const Operator &row, Node &node) {
  Expected<Results> results = buildNode(row, node);
  if (results || node.symbols().inScope.empty())
    return results;
  std::string message = llvm::toString(results.takeError());
  if (StringRef(message).ends_with(std::to_string(maxElements) + " elements"))
    message += "; memory is planned for the most that the data may give, which --bound N lowers";
  return llvm::createStringError(message);
}

} // namespace castnn::onnx

std::string castnn::operatorTable() {
  std::string text = "| Operator | Since opset | Limits |\n| --- | --- | --- |\n";
  for (const auto &[name, versions] : onnx::table())
    text += llvm::formatv("| {0} | {1} | {2} |\n", name, versions.begin()->first,
                          versions.rbegin()->second->limits);
  return text;
}

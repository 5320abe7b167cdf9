// Einsum, as views, sums and a matmul for each operand after the first.
#include "compiler/import/Operator.h"

#include "llvm/ADT/StringExtras.h"

#include <map>

namespace castnn::onnx {
namespace {

/// One for each axis: a letter, or, within an ellipsis, minus the distance from its end.
using Labels = Shape;

struct Term {
  Tensor tensor;
  Labels labels;
};

Labels operator+(Labels front, const Labels &back) {
  front.append(back);
  return front;
}

/// Those of `labels` that are, or are not, among `others`.
Labels among(const Labels &labels, const Labels &others, bool wanted = true) {
  return Labels(llvm::make_filter_range(
      labels, [&](int64_t label) { return llvm::is_contained(others, label) == wanted; }));
}
Labels without(const Labels &labels, const Labels &others) { return among(labels, others, false); }

/// An ellipsis in `text` stands for `hidden` axes.
Expected<Labels> parseLabels(StringRef text, int64_t hidden) {
  auto [front, back] = text.split("...");
  if (!llvm::all_of(front, llvm::isAlpha) || !llvm::all_of(back, llvm::isAlpha))
    return makeError("the term '{0}' must be letters with at most one ellipsis", text);
  Labels middle = text.contains("...") ? axesBetween(-std::max<int64_t>(hidden, 0), 0) : Labels();
  return Labels(front.begin(), front.end()) + middle + Labels(back.begin(), back.end());
}

class GemmLayer {
public:
  explicit GemmLayer(Node &node) : node(node) {}

  Error parse(StringRef equation);
  Expected<Tensor> build();

private:
  Error addOperand(StringRef text, const Tensor &x);
  Error conformOperands();
  Sizes sizesOf(const Labels &labels) {
    return Sizes(llvm::map_range(labels, [&](int64_t label) { return sizes[label]; }));
  }
  Tensor arrange(const Term &term, const Labels &order);
  Expected<Term> keepOnly(const Term &term, const Labels &needed);
  Expected<Term> multiply(const Term &lhs, const Term &rhs, const Labels &needed);

  Node &node;
  std::vector<Term> terms;
  Labels output;
  std::map<int64_t, Size> sizes;
};

Error GemmLayer::addOperand(StringRef text, const Tensor &x) {
  Labels labels = TRY(parseLabels(text, x.rank() - llvm::count_if(text, llvm::isAlpha)));
  if (std::ssize(labels) != x.rank())
    return makeError("the term '{0}' does not suit {1}", text, x.str());
  for (auto [label, size] : llvm::zip_equal(labels, x.sizes())) {
    Size &known = sizes.emplace(label, size).first->second;
    // Only within an ellipsis does a size that varies stretch where it happens to be 1.
    if (known == 1 || size == 1 || (label < 0 && (known.extent || size.extent)))
      known = TRY(node.broadcastSizes({known}, {size}))[0];
    else if (std::optional<Size> both = node.unify(known, size))
      known = *both;
    else
      return makeError("the term '{0}' gives an axis the sizes {1} and {2}", text,
                       known.expr().range().str(), size.expr().range().str());
  }
  terms.push_back({x, labels});
  return Error::success();
}

/// Gives each axis the size of its label, unless it has a static size of 1.
Error GemmLayer::conformOperands() {
  for (Term &term : terms) {
    Sizes stretched = term.tensor.sizes();
    Sizes wanted = stretched;
    for (auto [axis, label] : llvm::enumerate(term.labels)) {
      wanted[axis] = wanted[axis] == 1 ? wanted[axis] : sizes[label];
      stretched[axis] = label < 0 ? wanted[axis] : stretched[axis];
    }
    term.tensor = TRY(node.conform(node.broadcast(term.tensor, stretched), "an input", wanted));
  }
  return Error::success();
}

Error GemmLayer::parse(StringRef equation) {
  auto [left, right] = equation.split("->");
  llvm::SmallVector<StringRef> texts;
  left.split(texts, ',');
  if (texts.size() != node.operands().size())
    return makeError("it has {0} terms for {1} inputs", texts.size(), node.operands().size());
  for (auto [text, x] : llvm::zip_equal(texts, node.inputs()))
    TRY(addOperand(text, x));
  TRY(conformOperands());

  if (!equation.contains("->")) {
    for (int64_t label : llvm::make_first_range(sizes))
      if (label < 0 || llvm::count(left, label) == 1)
        output.push_back(label);
    return Error::success();
  }
  output = TRY(parseLabels(right, sizes.empty() ? 0 : -sizes.begin()->first));
  for (int64_t label : output)
    if (!sizes.contains(label) || llvm::count(output, label) > 1)
      return makeError("each letter of the result must be an input's, and appear once");
  return Error::success();
}

/// Transposes and broadcasts, and takes the diagonal where `term` repeats a label.
Tensor GemmLayer::arrange(const Term &term, const Labels &order) {
  return node.view(term.tensor, sizesOf(order), [&](ArrayRef<Index> at) {
    Indices source;
    for (auto [label, size] : llvm::zip_equal(term.labels, term.tensor.shape()))
      source.push_back(size == 1 ? Index(0) : at[llvm::find(order, label) - order.begin()]);
    return source;
  });
}

/// Sums over the other labels.
Expected<Term> GemmLayer::keepOnly(const Term &term, const Labels &needed) {
  Labels distinct;
  for (int64_t label : term.labels)
    if (!llvm::is_contained(distinct, label))
      distinct.push_back(label);
  TRY(checkShape(sizesOf(distinct).bounds()));
  Labels kept = among(distinct, needed);
  Tensor x = arrange(term, kept + without(distinct, needed));
  if (kept.size() < distinct.size())
    x = node.reduceAxes(x, axesBetween(std::ssize(kept), x.rank()), false, graph::Combiner::Sum);
  return Term{x, kept};
}

Expected<Term> GemmLayer::multiply(const Term &lhs, const Term &rhs, const Labels &needed) {
  Labels shared = among(lhs.labels, rhs.labels);
  Labels batch = among(shared, needed);
  Labels depth = without(shared, needed);
  Labels rows = without(lhs.labels, shared);
  Labels columns = without(rhs.labels, shared);
  Labels all = batch + rows + columns;
  TRY(checkShape(sizesOf(all).bounds()));
  if (depth.empty())
    return Term{TRY(node.elementwise(lhs.tensor.dtype, {arrange(lhs, all), arrange(rhs, all)},
                                     [](ArrayRef<Val> in) { return in[0] * in[1]; })),
                all};
  auto matrices = [&](const Tensor &x, const Sizes &down, const Sizes &across) {
    return node.reshape(x.withSizes(sizesOf(batch) + down + across),
                        sizesOf(batch) + Sizes{node.count(down), node.count(across)});
  };
  // A matmul skips the junk between rows, so those are joined at their bounds and need no copy.
  Sizes allRows = sizesOf(rows).bounds();
  Tensor left = matrices(arrange(lhs, batch + rows + depth), allRows, sizesOf(depth));
  Tensor right = matrices(arrange(rhs, batch + depth + columns), sizesOf(depth), sizesOf(columns));
  Tensor result = TRY(node.matmul(left, right));
  result = node.reshape(result, sizesOf(batch) + allRows + sizesOf(columns));
  return Term{result.withSizes(sizesOf(all)), all};
}

Expected<Tensor> GemmLayer::build() {
  std::map<int64_t, size_t> lastTerms;
  for (auto [number, term] : llvm::enumerate(terms))
    for (int64_t label : term.labels)
      lastTerms[label] = number;
  auto neededFrom = [&](size_t first) {
    Labels needed = output;
    for (auto [label, last] : lastTerms)
      if (last >= first)
        needed.push_back(label);
    return needed;
  };
  Term result = TRY(keepOnly(terms[0], neededFrom(1)));
  for (size_t next = 1; next < terms.size(); ++next) {
    Labels needed = neededFrom(next + 1);
    Term operand = TRY(keepOnly(terms[next], needed + result.labels));
    result = TRY(multiply(result, operand, needed));
  }
  return arrange(result, output);
}

Expected<Results> einsum(Node &node) {
  TRY(node.require("equation"));
  std::string equation = node.text("equation").str();
  llvm::erase(equation, ' ');
  GemmLayer contraction(node);
  TRY(errorAt("the equation \"" + equation + "\"", contraction.parse(equation)));
  return contraction.build();
}

constexpr Operator operators[] = {
    {"Einsum", 12, "N*", "equation", einsum},
};

} // namespace

ArrayRef<Operator> einsumOperators() { return operators; }

} // namespace castnn::onnx

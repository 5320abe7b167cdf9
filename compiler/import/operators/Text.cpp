// The operators on the characters of strings. Kernels see only ids, so of all this they can drop
// stop words; the rest is left to the caller.
#include "compiler/import/operators/Lookup.h"

namespace castnn::onnx {
namespace {

constexpr llvm::StringLiteral makesStrings = "makes new strings";

/// For the shape in a refusal's advice.
Size anySizeUpTo(Node &node, int64_t most) {
  return node.sizeOf(node.bind(node.fill(DType::Int64, {}, 1), 1, {most}));
}

Sizes withTokens(Node &node) {
  constexpr int64_t exampleTokens = 256;
  return node.input(0).sizes() + Sizes{anySizeUpTo(node, exampleTokens)};
}

Expected<Results> stringConcat(Node &node) {
  Sizes sizes = TRY(node.broadcastSizes(node.input(0).sizes(), node.input(1).sizes()));
  return node.leaveToCaller(0, makesStrings, DType::String, sizes);
}

Expected<Results> stringSplit(Node &node) {
  return Results{node.leaveToCaller(0, makesStrings, DType::String, withTokens(node)),
                 node.leaveToCaller(1, makesStrings, DType::Int64, node.input(0).sizes())};
}

Expected<Results> tokenizer(Node &node) {
  return node.leaveToCaller(0, "cuts text into tokens", DType::String, withTokens(node));
}

Expected<Results> regexFullMatch(Node &node) {
  return node.leaveToCaller(0, "matches a regular expression", DType::Bool, node.input(0).sizes());
}

/// If no word is left, the result is one empty string.
Expected<Tensor> withoutStopWords(Node &node, const Tensor &words, ArrayRef<std::string> listed) {
  Tensor positions = TRY(positionsIn(node, node.stringConstant(std::ssize(listed), listed), words));
  Tensor least = node.reduceAxes(positions, 0, /*keep=*/false, graph::Combiner::Min);
  Tensor candidates = node.map(DType::String, words.sizes(), [&](ElementBuilder &b) {
    Val word = words.read(b);
    return select(positions.read(b) < 0, word, word.like(node.strings().idOf("")));
  });
  Tensor keeps = node.map(DType::Bool, words.sizes(), [&](ElementBuilder &b) {
    Val dropsAll = least.read(b) >= 0;
    Val standsIn = dropsAll & b.less(b.index(0), 1);
    return standsIn | (positions.read(b) < 0);
  });
  Node compress = node.withOperands({candidates, keeps}, newestOpset);
  return std::get<Tensor>(TRY(findOperator("Compress", newestOpset)->import(compress)).front());
}

Expected<Results> stringNormalizer(Node &node) {
  Tensor x = node.input(0);
  if (x.dtype != DType::String || x.rank() < 1 || x.rank() > 2)
    return makeError("the input must be a vector or a row of strings, but is {0}", x.str());
  if (x.rank() == 2)
    x = TRY(node.conform(x, "the input", {1, x.size(1)}));
  ArrayRef<std::string> stopWords = node.texts("stopwords");
  const bool keepsCase =
      TRY(node.choice("case_change_action", {"NONE", "LOWER", "UPPER"})) == "NONE";
  if (keepsCase && stopWords.empty())
    return x;
  if (!keepsCase || !node.flag("is_case_sensitive")) {
    Sizes sizes = x.sizes();
    if (!stopWords.empty() && x.dim(-1) > 1)
      sizes.back() = anySizeUpTo(node, x.dim(-1));
    return node.leaveToCaller(0, keepsCase ? "compares strings in any case" : makesStrings,
                              DType::String, sizes);
  }
  Tensor kept = TRY(withoutStopWords(node, x.rank() == 2 ? node.pick(x, 0, 0) : x, stopWords));
  return x.rank() == 2 ? node.unsqueeze(kept, 0) : kept;
}

constexpr llvm::StringLiteral byCaller =
    "[Left to the caller](strings.md#what-a-bundle-leaves-to-you)";

constexpr Operator operators[] = {
    {"RegexFullMatch", 20, "T", "pattern", regexFullMatch, byCaller},
    {"StringConcat", 20, "TT", "", stringConcat, byCaller},
    {"StringNormalizer", 10, "T", "case_change_action is_case_sensitive locale stopwords",
     stringNormalizer,
     "Drops stop words of exact case; the rest is "
     "[left to the caller](strings.md#what-a-bundle-leaves-to-you)"},
    {"StringSplit", 20, "T", "delimiter maxsplit", stringSplit, byCaller},
    {"com.microsoft.Tokenizer", 1, "T", "mark mincharnum pad_value separators tokenexp", tokenizer,
     byCaller},
};

} // namespace

ArrayRef<Operator> textOperators() { return operators; }

} // namespace castnn::onnx

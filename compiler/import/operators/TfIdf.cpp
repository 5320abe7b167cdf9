// TfIdfVectorizer: counts n-grams by walking a trie from each token.
#include "compiler/import/operators/Lookup.h"

namespace castnn::onnx {
namespace {

/// The n-grams that count. A *word* is a distinct item of the pool. The first nodes are the words.
struct Trie {
  int64_t wordCount() const { return std::ssize(words); }

  int64_t add(ArrayRef<int64_t> gram) {
    int64_t at = words.at(gram.front());
    for (int64_t item : gram.drop_front()) {
      auto [edge, isNew] = edges.try_emplace((at * wordCount()) + words.at(item), columns.size());
      if (isNew) {
        columns.push_back(-1);
        weights.push_back(0);
      }
      at = edge->second;
    }
    return at;
  }

  /// By item.
  std::map<int64_t, int64_t> words;
  /// From a node times `wordCount`, plus a word, to the next node.
  std::map<int64_t, int64_t> edges;
  /// For each node, where the n-gram that ends there is counted; -1 if none does.
  std::vector<int64_t> columns;
  std::vector<double> weights;
  /// Whether an n-gram adds its weight each time that it occurs, or gives it once.
  bool accumulates = true;
};

Expected<Trie> buildTrie(Node &node, ArrayRef<int64_t> pool, ArrayRef<int64_t> columns) {
  const int64_t shortest = TRY(node.requiredSize("min_gram_length"));
  const int64_t longest = TRY(node.requiredSize("max_gram_length", shortest));
  TRY(node.require("ngram_counts"));
  Shape starts(node.integers("ngram_counts"));
  starts.push_back(std::ssize(pool));
  if (starts.front() < 0 || !llvm::is_sorted(starts))
    return makeError("'ngram_counts' must rise, and stay within the pool of {0}", pool.size());

  TRY(node.require("mode"));
  StringRef mode = TRY(node.choice("mode", {"TF", "IDF", "TFIDF"}));
  // One for each n-gram, as in ONNX's text and ONNX Runtime. ONNX's reference takes them by column.
  ArrayRef<float> weights = mode == "TF" ? ArrayRef<float>() : node.reals("weights");
  if (!weights.empty() && weights.size() != columns.size())
    return makeError("'weights' has {0} values, but needs {1}", weights.size(), columns.size());

  Trie trie{.accumulates = mode != "IDF"};
  for (int64_t item : pool)
    trie.words.try_emplace(item, trie.wordCount());
  trie.columns.assign(trie.wordCount(), -1);
  trie.weights.assign(trie.wordCount(), 0);
  size_t number = 0;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    if ((starts[length] - starts[length - 1]) % length != 0)
      return makeError("the pool's {0}-grams do not fill their part of it", length);
    for (int64_t first = starts[length - 1]; first < starts[length]; first += length, ++number) {
      if (length < shortest || length > longest)
        continue;
      if (number >= columns.size())
        return makeError("'ngram_indexes' has {0} values, but the pool has more", columns.size());
      const int64_t end = trie.add(pool.slice(first, length));
      if (std::exchange(trie.columns[end], columns[number]) >= 0)
        return makeError("n-gram {0} is in the pool twice", number);
      trie.weights[end] = weights.empty() ? 1 : weights[number];
    }
  }
  return trie;
}

/// `words` are rows of words, with -1 for other tokens.
Tensor countGrams(Node &node, const Trie &trie, const Tensor &words, int64_t width,
                  int64_t mostSkipped) {
  const KeyTable edges(node, DType::Int64, trie.edges);
  Tensor columns = node.integerConstant(DType::Int32, std::ssize(trie.columns), trie.columns);
  Tensor weights = node.floatConstant(DType::Float, columns.dim(0), trie.weights);
  Tensor zeros = node.fill(DType::Float, {words.size(0), width}, 0);
  const Size length = words.size(1);
  if (length.bound == 0)
    return zeros;
  return node.routine(zeros, {words.size(0)}, [&](ElementBuilder &b, ArrayRef<Buffer> counts) {
    const Index &row = b.index(0);
    auto count = [&](Val at) {
      b.when(at >= 0, [&] {
        const Index gram = toIndex(b, at, columns.dim(0));
        Val column = columns.read(b, gram);
        b.when(column >= 0, [&] {
          const Indices place = {row, toIndex(b, column, width)};
          Val weight = weights.read(b, gram);
          counts[0].store(b, place, trie.accumulates ? counts[0].load(b, place) + weight : weight);
        });
      });
    };
    // It carries a node of the trie, and the position of the next token.
    auto extend = [&](Val first, Val start, Val stride) {
      Val end = length.read(b);
      auto goesOn = [&](const Vals &walk) {
        Val isInTrie = walk[0] >= 0;
        return isInTrie & (walk[1] < end);
      };
      b.whileLoop({first, start + stride}, goesOn, [&](const Vals &walk) {
        Val word = convert(words.read(b, {row, toIndex(b, walk[1], length)}), end.type());
        Val edge = convert(walk[0], end.type()) * trie.wordCount() + word;
        Val next = edges.find(b, select(word < 0, word, edge));
        count(next);
        return Vals{next, walk[1] + stride};
      });
    };
    b.loop({"token", 0, length.index(b)}, [&](const Index &token) {
      Val first = words.read(b, {row, token});
      count(first);
      if (!trie.edges.empty())
        b.loop({"skipped", 0, std::min(mostSkipped + 1, length.bound)}, [&](const Index &skipped) {
          Val start = toInt64(b, token);
          extend(first, start, toInt64(b, skipped + 1));
        });
    });
  })[0];
}

Expected<Results> tfIdfVectorizer(Node &node) {
  Tensor x = node.input(0);
  if (x.rank() > 2)
    return makeError("the input must have rank 1 or 2, but is {0}", x.str());
  ArrayRef<int64_t> columns = node.integers("ngram_indexes");
  if (columns.empty() || *llvm::min_element(columns) < 0 ||
      *llvm::max_element(columns) >= maxElements)
    return makeError("'ngram_indexes' must list a column for each n-gram");
  const int64_t width = *llvm::max_element(columns) + 1;
  Tensor pool = TRY(stringsOrIntegers(node, "pool_strings", "pool_int64s"));
  const Trie trie = TRY(buildTrie(node, TRY(Evaluator().evaluate(pool.value)).integers(), columns));

  Shape items(trie.wordCount());
  for (auto [item, word] : trie.words)
    items[word] = item;
  Tensor rows = x.rank() == 2 ? x : node.reshape(x, {1, node.count(x.sizes())});
  TRY(checkShape({rows.dim(0), width}));
  Tensor words =
      TRY(positionsIn(node, node.integerConstant(pool.dtype, trie.wordCount(), items), rows));
  Tensor result = countGrams(node, trie, words, width, TRY(node.size("max_skip_count", 0, 0)));
  return x.rank() == 2 ? result : node.pick(result, 0, 0);
}

constexpr Operator operators[] = {
    {"TfIdfVectorizer", 9, "T",
     "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s "
     "pool_strings weights",
     tfIdfVectorizer},
};

} // namespace

ArrayRef<Operator> tfIdfOperators() { return operators; }

} // namespace castnn::onnx

// The two parts of a linear-attention layer, each of which carries a state between runs.
#include "compiler/import/operators/Elementwise.h"
#include "compiler/import/operators/Heads.h"
#include "compiler/import/operators/Window.h"

namespace castnn::onnx {
namespace {

/// For each key head, the state is a matrix of key size x value size. Its columns are independent,
/// so a task takes one through all steps: the domain is batch x key heads x value size.
class Recurrence {
public:
  static Expected<Recurrence> of(Node &node);

  void step(ElementBuilder &b, const Index &time, const Buffer &out, const Buffer &state) const;

  Heads heads;

private:
  double scale = 1;
  /// Null, or broadcast to the shape of the keys.
  Tensor decay;
  Tensor beta;
};

Expected<Recurrence> Recurrence::of(Node &node) {
  StringRef rule = TRY(node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"}));
  if (rule.contains("gated") == !node.input(4) || rule.contains("delta") == !node.input(5))
    return makeError("a gated rule, and no other, takes a decay; a delta rule, a beta");
  int64_t shared = TRY(node.requiredSize("kv_num_heads"));
  Recurrence result;
  result.heads = {TRY(splitHeads(node, node.input(0), TRY(node.requiredSize("q_num_heads")))),
                  TRY(splitHeads(node, node.input(1), shared)),
                  TRY(splitHeads(node, node.input(2), shared))};
  TRY(result.heads.check());
  if (result.heads.query.dim(2) != result.heads.key.dim(2))
    return makeError("the queries and the keys differ in length");
  result.scale = result.heads.scale(node);
  auto gate = [&](const Tensor &x) -> Expected<Tensor> {
    if (!x)
      return x;
    bool isCommon = x.rank() == 3 && x.dim(2) == 1;
    return node.broadcastTo(TRY(splitHeads(node, x, isCommon ? 1 : shared)),
                            result.heads.key.sizes());
  };
  result.decay = TRY(gate(node.input(4)));
  result.beta = TRY(gate(node.input(5)));
  return result;
}

void Recurrence::step(ElementBuilder &b, const Index &time, const Buffer &out,
                      const Buffer &state) const {
  auto now = [&](const Index &last) { return Indices{b.index(0), b.index(1), time, last}; };
  auto cell = [&](const Index &row) { return inserted(b.indices(), 2, row); };
  LoopRange rows{"row", 0, heads.key.dim(3)};
  auto columnTimes = [&](const Tensor &vectors, const Index &head) {
    return b.loop(rows, {b.integer(0, vectors.elementType())}, [&](auto &row, auto &sum) {
      Val factor = vectors.read(b, replaced(now(row), 1, head));
      return Vals{fma(state.load(b, cell(row)), factor, sum[0])};
    })[0];
  };

  if (decay)
    b.loop(rows, [&](const Index &row) {
      Val kept = exp(decay.read(b, now(row)));
      state.store(b, cell(row), state.load(b, cell(row)) * kept);
    });
  Val value = heads.value.read(b, now(b.index(2)));
  if (beta) {
    Val surprise = value - columnTimes(heads.key, b.index(1));
    value = surprise * beta.read(b, now(0));
  }
  b.loop(rows, [&](const Index &row) {
    Val key = heads.key.read(b, now(row));
    state.store(b, cell(row), fma(key, value, state.load(b, cell(row))));
  });
  int64_t group = heads.query.dim(1) / heads.key.dim(1);
  b.loop({"head", 0, group}, [&](const Index &member) {
    Index head = b.index(1) * group + member;
    out.store(b, replaced(now(b.index(2)), 1, head), columnTimes(heads.query, head) * scale);
  });
}

Expected<Results> linearAttention(Node &node) {
  Recurrence recurrence = TRY(Recurrence::of(node));
  auto [query, key, value] = recurrence.heads;
  Shape stateShape = {key.dim(0), key.dim(1), key.dim(3), value.dim(3)};
  Shape outShape = {query.dim(0), query.dim(1), query.dim(2), value.dim(3)};
  TRY(checkShape(stateShape));
  TRY(checkShape(outShape));
  Tensor past = node.input(3) ? node.input(3) : node.fill(query.dtype, stateShape, 0);
  TRY(expectShape(past, "the past state", stateShape));
  if (past.elementType() != query.elementType())
    return makeError("the past state {0} does not suit the queries {1}", past.str(), query.str());
  auto run = [&](ElementBuilder &b, ArrayRef<Buffer> out) {
    b.loop({"time", 0, key.dim(2)},
           [&](const Index &time) { recurrence.step(b, time, out[0], out[1]); });
  };
  Tensors results = node.routine({node.fill(query.dtype, outShape, 0), past},
                                 {key.dim(0), key.dim(1), value.dim(3)}, run);
  return Tensors{mergeHeads(node, results[0]), results[1]};
}

Expected<Results> causalConvWithState(Node &node) {
  Tensor x = node.input(0);
  Tensor filter = node.input(1);
  Tensor bias = node.input(2);
  bool isLinear = TRY(node.choice("activation", {"none", "silu", "swish"})) == "none";
  TRY(expectRank(x, "the input", 3));
  TRY(expectRank(filter, "the weights", 3));
  TRY(expectShape(filter, "the weights", {x.dim(1), 1, std::max<int64_t>(filter.dim(2), 1)}));
  TRY(expectShape(bias, "the bias", x.dim(1)));
  Shape stateShape = {x.dim(0), x.dim(1), filter.dim(2) - 1};
  TRY(checkShape(stateShape));
  Tensor past = node.input(3) ? node.input(3) : node.fill(x.dtype, stateShape, 0);
  TRY(expectShape(past, "the past state", stateShape));

  Tensor history = TRY(node.concat({past, x}, 2));
  Window window = TRY(readWindow(node, history, filter.dim(2)));
  Tensor y = convolve(node, history, filter, window, x.dim(1),
                      [&](ElementBuilder &b, ArrayRef<Index> at, Val sum) {
                        sum = bias ? sum + bias.read(b, at[1]) : sum;
                        return isLinear ? sum : sum * sigmoid(sum);
                      });
  return Tensors{y, node.slice(history, 2, x.dim(2), stateShape[2])};
}

constexpr Operator operators[] = {
    {"CausalConvWithState", 27, "FF|FF", "activation", causalConvWithState},
    {"LinearAttention", 27, "FFF|fFF", "chunk_size kv_num_heads q_num_heads scale update_rule",
     linearAttention},
};

} // namespace

ArrayRef<Operator> linearAttentionOperators() { return operators; }

} // namespace castnn::onnx

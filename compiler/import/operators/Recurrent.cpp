// RNN, GRU and LSTM. One matmul before the loop takes the inputs of all steps to the gates, which
// leaves a step with one matmul of the state and an elementwise map.
#include "compiler/import/control/Loops.h"
#include "compiler/import/control/PackedItems.h"
#include "compiler/import/operators/NamedActivation.h"
#include "compiler/import/operators/Positions.h"
#include "compiler/import/operators/Quantized.h"

namespace castnn::onnx {
namespace {

/// Those of all directions, in a row.
Expected<std::vector<NamedActivation>> readActivations(Node &node, ArrayRef<StringRef> defaults,
                                                       int64_t directions) {
  ArrayRef<std::string> given = node.texts("activations");
  size_t count = defaults.size() * directions;
  if (!given.empty() && given.size() < count)
    return makeError("'activations' has {0} names, but needs {1}", given.size(), count);
  ArrayRef<float> alphas = node.reals("activation_alpha");
  ArrayRef<float> betas = node.reals("activation_beta");
  std::vector<NamedActivation> result;
  for (size_t number = 0; number < count; ++number) {
    StringRef name = given.empty() ? defaults[number % defaults.size()] : given[number];
    NamedActivation &activation = result.emplace_back(TRY(NamedActivation::find(name)));
    if (activation.alpha && !alphas.empty())
      activation.alpha = alphas.consume_front();
    if (activation.beta && !betas.empty())
      activation.beta = betas.consume_front();
  }
  return result;
}

/// One step of one direction. Its maps run over batch x hidden.
struct Step {
  /// `state` times the recurrent weights of `count` gates from `first` on, plus their bias.
  Tensor recur(const Tensor &state, int64_t first, int64_t count) const {
    Tensor rows = node.slice(recurrence, 0, first * hidden, count * hidden);
    auto addBias = [&](ElementBuilder &b, Val sum) {
      return bias ? sum + bias.read(b, b.index(1) + first * hidden) : sum;
    };
    return llvm::cantFail(node.matmul(state, node.transpose(rows, {1, 0}), addBias));
  }

  Index time(ElementBuilder &b) const { return backward ? trip.remaining(b) : trip.index(b); }
  Val fromInput(ElementBuilder &b, int64_t gate) const {
    return projected.read(b, {time(b), b.index(0), b.index(1) + gate * hidden});
  }
  Val fromState(ElementBuilder &b, const Tensor &stateGates, int64_t gate) const {
    return stateGates.read(b, {b.index(0), b.index(1) + gate * hidden});
  }
  Val sum(ElementBuilder &b, const Tensor &stateGates, int64_t gate) const {
    Val input = fromInput(b, gate);
    return input + fromState(b, stateGates, gate);
  }
  Val activate(size_t which, Val x) const {
    double clip = node.real("clip", 0);
    return activations[which](node.has("clip") ? min(max(x, -clip), clip) : x);
  }

  /// The next value of `state`, which stays as it is past the end of its sequence.
  Tensor advance(const Tensor &state, ElementBody body) const {
    return node.map(state.dtype, state.sizes(), [&](ElementBuilder &b) {
      Val next = body(b);
      if (!lengths)
        return next;
      Val isLive = isWithin(b);
      return select(isLive, next, state.read(b));
    });
  }
  Val isWithin(ElementBuilder &b) const {
    Val now = toInt64(b, time(b));
    return now < lengths.read(b, b.index(0));
  }

  Node &node;
  int64_t hidden;
  bool backward;
  ArrayRef<NamedActivation> activations;
  /// time x batch x gates, with the input's bias.
  Tensor projected;
  Tensor recurrence;
  /// These may be null.
  Tensor bias;
  Tensor peepholes;
  Tensor lengths;
  Trip trip;
};

Tensors plainCell(const Step &step, ArrayRef<Tensor> state) {
  Tensor stateGates = step.recur(state[0], 0, 1);
  return {step.advance(state[0],
                       [&](auto &b) { return step.activate(0, step.sum(b, stateGates, 0)); })};
}

Tensors gruCell(const Step &step, ArrayRef<Tensor> state) {
  enum : uint8_t { Update, Reset, Candidate };
  const Tensor &h = state[0];
  bool resetsAfter = step.node.flag("linear_before_reset");
  Tensor stateGates = step.recur(h, 0, resetsAfter ? 3 : 2);
  auto gate = [&](auto &b, int64_t which) {
    return step.activate(0, step.sum(b, stateGates, which));
  };
  auto resetState = [&](ElementBuilder &b) {
    Val reset = gate(b, Reset);
    return reset * h.read(b);
  };
  Tensor second;
  if (!resetsAfter)
    second = step.recur(step.node.map(h.dtype, h.sizes(), resetState), Candidate, 1);
  return {step.advance(h, [&](ElementBuilder &b) {
    Val recurrent = resetsAfter ? step.fromState(b, stateGates, Candidate) : second.read(b);
    if (resetsAfter)
      recurrent = recurrent * gate(b, Reset);
    Val candidate = step.activate(1, step.fromInput(b, Candidate) + recurrent);
    Val update = gate(b, Update);
    // In this form a gate of 1 keeps the state exactly.
    Val kept = update * h.read(b);
    return (1 - update) * candidate + kept;
  })};
}

Tensors lstmCell(const Step &step, ArrayRef<Tensor> state) {
  enum : uint8_t { Input, Output, Forget, Candidate };
  bool isQuantized = step.node.opType() == "DynamicQuantizeLSTM";
  Tensor stateGates =
      step.recur(isQuantized ? roundDynamically(step.node, state[0]) : state[0], 0, 4);
  auto gate = [&](ElementBuilder &b, int64_t which, Val cell) {
    Val sum = step.sum(b, stateGates, which);
    if (step.peepholes)
      sum = sum + cell * step.peepholes.read(b, b.index(1) + which * step.hidden);
    return step.activate(0, sum);
  };
  Tensor cell = step.advance(state[1], [&](ElementBuilder &b) {
    Val before = state[1].read(b);
    Val input = gate(b, Input, before);
    Val kept = before * (step.node.flag("input_forget") ? 1 - input : gate(b, Forget, before));
    return kept + input * step.activate(1, step.sum(b, stateGates, Candidate));
  });
  Tensor hidden = step.advance(state[0], [&](ElementBuilder &b) {
    Val now = cell.read(b);
    Val output = gate(b, Output, now);
    return output * step.activations[2](now);
  });
  return {hidden, cell};
}

struct CellKind {
  int64_t gates;
  int64_t states;
  /// The defaults, for one direction.
  ArrayRef<StringRef> activations;
  Tensors (*cell)(const Step &, ArrayRef<Tensor>);
};

/// The operands of all three operators; the second state and the peepholes are LSTM's alone.
enum Operand : uint8_t { X, W, R, B, Lengths, FirstState, Peepholes = FirstState + 2 };

/// A layer's operands, with time and direction before batch whatever the `layout`.
struct Layer {
  Tensor x;
  Tensors initial;
  Tensor lengths;
  int64_t directions;
  int64_t hidden;
  /// By `Operand`; null for the others.
  std::array<Tensor, Peepholes + 1> weights;
};

/// As in ONNX Runtime, a sequence of no steps ends in a state of zeros, whatever it starts from.
Tensor clearEmptySequences(Node &node, const Tensor &state, const Tensor &lengths) {
  return node.map(state.dtype, state.sizes(), [&](ElementBuilder &b) {
    Val element = state.read(b);
    return select(lengths.read(b, b.index(1)) > 0, element, element.like(0));
  });
}

Expected<Layer> readLayer(Node &node, const CellKind &kind, int64_t directions) {
  TRY(expectRank(node.input(X), "X", 3));
  TRY(expectRank(node.input(R), "R", 3));
  auto batchSecond = [&](const Tensor &x) {
    return node.flag("layout") && x.rank() == 3 ? node.moveAxis(x, 0, 1) : x;
  };
  Layer layer{batchSecond(node.input(X)), {}, node.input(Lengths), directions};
  int64_t hidden = layer.hidden = TRY(node.size("hidden_size", node.input(R).dim(2), 1));
  Size steps = layer.x.size(0);
  Size batch = layer.x.size(1);
  int64_t width = kind.gates * hidden;
  TRY(expectRank(node.input(W), "W", 3));
  if (node.input(R).size(2).extent && !node.has("hidden_size"))
    return makeError("it needs 'hidden_size', since R is {0}", node.input(R).str());
  Size inputs = node.unify(layer.x.size(2), node.input(W).size(2)).value_or(layer.x.size(2));
  layer.x = TRY(node.conform(layer.x, "X", {steps, batch, inputs}));
  layer.weights[W] = TRY(node.conform(node.input(W), "W", {directions, width, inputs}));
  layer.weights[R] = TRY(node.conform(node.input(R), "R", {directions, width, hidden}));
  layer.weights[B] = TRY(node.conform(node.input(B), "B", {directions, 2 * width}));
  layer.weights[Peepholes] =
      TRY(node.conform(node.input(Peepholes), "P", {directions, 3 * hidden}));
  layer.lengths = TRY(node.conform(layer.lengths, "'sequence_lens'", {batch}));
  if (layer.lengths && !steps.extent && node.isConstant(layer.lengths) &&
      llvm::count(TRY(node.knownIntegers(Lengths)), steps.bound) == batch.bound)
    layer.lengths = {};
  layer.lengths = TRY(checkedLengths(node, layer.lengths, "a length in 'sequence_lens'", steps));
  Sizes stateShape = {directions, batch, hidden};
  TRY(checkShape({steps.bound, directions, batch.bound, width}));
  for (int64_t number = 0; number < kind.states; ++number) {
    Tensor given = node.input(FirstState + number);
    layer.initial.push_back(given ? batchSecond(given) : node.fill(layer.x.dtype, stateShape, 0));
    layer.initial.back() = TRY(node.conform(layer.initial.back(), "an initial state", stateShape));
    if (given && layer.lengths)
      layer.initial.back() = clearEmptySequences(node, layer.initial.back(), layer.lengths);
  }
  return layer;
}

/// Gives the last states, and then the hidden state of every step.
Expected<Results> runDirection(Node &node, const CellKind &kind, const Layer &layer,
                               int64_t direction, bool backward,
                               ArrayRef<NamedActivation> activations) {
  auto own = [&](Operand operand) {
    return layer.weights[operand] ? node.pick(layer.weights[operand], 0, direction) : Tensor();
  };
  int64_t width = kind.gates * layer.hidden;
  Tensor bias = own(B);
  Tensor projected =
      TRY(node.matmul(layer.x, node.transpose(own(W), {1, 0}), [&](auto &b, Val sum) {
        return bias ? sum + bias.read(b, b.index(1)) : sum;
      }));
  Step step{node, layer.hidden, backward, activations};
  step.projected = projected;
  step.recurrence = own(R);
  step.bias = bias ? node.slice(bias, 0, width, width) : Tensor();
  step.peepholes = own(Peepholes);
  step.lengths = layer.lengths;

  auto trip = [&](const Trip &now, const Results &carried) -> Expected<TripResults> {
    step.trip = now;
    Tensors next = kind.cell(
        step, llvm::map_to_vector(carried, [](auto &state) { return std::get<Tensor>(state); }));
    Tensor output = next[0];
    if (step.lengths)
      output = node.map(output.dtype, output.sizes(), [&](ElementBuilder &b) {
        Val hidden = next[0].read(b);
        return select(step.isWithin(b), hidden, hidden.like(0));
      });
    return TripResults{next, node.wants(0) ? Tensors{output} : Tensors()};
  };
  Results initial;
  for (const Tensor &state : layer.initial)
    initial.push_back(node.pick(state, 0, direction));
  return buildLoop(
      node,
      {.trips = layer.x.size(0), .initial = initial, .body = trip, .stacksBackward = backward});
}

Expected<Results> recurrent(Node &node, const CellKind &kind) {
  StringRef way = TRY(node.choice("direction", {"forward", "reverse", "bidirectional"}));
  Layer layer = TRY(readLayer(node, kind, way == "bidirectional" ? 2 : 1));
  std::vector<NamedActivation> all = TRY(readActivations(node, kind.activations, layer.directions));
  std::vector<Tensors> parts(kind.states + 1);
  for (int64_t direction = 0; direction < layer.directions; ++direction) {
    ArrayRef<NamedActivation> own = ArrayRef(all).drop_front(direction * kind.activations.size());
    bool backward = direction == 1 || way == "reverse";
    Results results = TRY(runDirection(node, kind, layer, direction, backward, own));
    for (auto [result, list] : llvm::zip_first(results, parts))
      list.push_back(std::get<Tensor>(result));
  }

  bool batchFirst = node.flag("layout");
  Results results(1);
  if (node.wants(0)) {
    // Exporters go on to put the direction beside the hidden size, so that is how it is stored.
    Tensor y = TRY(stack(node, parts.back(), 2));
    results[0] = batchFirst ? node.moveAxis(y, 0, 1) : node.moveAxis(y, 2, 1);
  }
  for (const Tensors &list : ArrayRef(parts).drop_back())
    results.push_back(TRY(stack(node, list, batchFirst ? 1 : 0)));
  return results;
}

Expected<Results> rnn(Node &node) { return recurrent(node, {1, 1, {"Tanh"}, plainCell}); }
Expected<Results> gru(Node &node) { return recurrent(node, {3, 1, {"Sigmoid", "Tanh"}, gruCell}); }
Expected<Results> lstm(Node &node) {
  return recurrent(node, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstmCell});
}

constexpr Operator operators[] = {
    {"GRU", 1, "FFF|FiF",
     "activation_alpha activation_beta activations clip direction hidden_size layout "
     "linear_before_reset output_sequence",
     gru},
    {"LSTM", 1, "FFF|FiFFF",
     "activation_alpha activation_beta activations clip direction hidden_size input_forget layout "
     "output_sequence",
     lstm},
    {"RNN", 1, "FFF|FiF",
     "activation_alpha activation_beta activations clip direction hidden_size layout "
     "output_sequence",
     rnn},
};

} // namespace

ArrayRef<Operator> recurrentOperators() { return operators; }

} // namespace castnn::onnx

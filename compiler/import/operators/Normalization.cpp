// The normalisations. The IR has them along a static last axis, which views arrange. Rows whose
// length varies take reductions.
#include "compiler/import/operators/Normalization.h"

namespace castnn::onnx {

using graph::Combiner;

/// The shape of `x` with each row as one last axis.
static Shape joinedShape(const Tensor &x, const NormalizedRows &rows) {
  if (rows.groups)
    return {x.dim(0), *rows.groups, product(x.shape().drop_front()) / *rows.groups};
  Shape shape(x.shape().take_front(rows.axis));
  shape.push_back(product(x.shape().drop_front(rows.axis)));
  return shape;
}

Expected<Tensor> normalize(Node &node, const Tensor &x, const NormalizedRows &rows, bool centered,
                           Tensor scale, Tensor bias, double epsilon) {
  scale = TRY(node.broadcastTo(scale, x.sizes()));
  if (bias)
    bias = TRY(node.broadcastTo(bias, x.sizes()));
  if (x.elementCount() == 0)
    return node.cast(x, scale.dtype);
  epsilon = node.real("epsilon", epsilon);
  auto finish = [&](ElementBuilder &b, ArrayRef<Index> at, Val normal) {
    Val scaled = convert(normal, scale.elementType()) * scale.read(b, at);
    return bias ? scaled + bias.read(b, at) : scaled;
  };

  if (x.sizes().slice(rows.groups ? 1 : rows.axis).isBounded()) {
    Moments moments = momentsOfRows(node, x, rows, centered);
    Tensor factor = node.map(x.dtype, moments.variance,
                             [&](Val variance) { return 1 / sqrt(variance + epsilon); });
    return node.map(scale.dtype, x.sizes(), [&](ElementBuilder &b) {
      Val element = x.read(b);
      Val deviation = centered ? element - moments.mean.read(b) : element;
      return finish(b, b.indices(), deviation * factor.read(b));
    });
  }
  Shape shape = joinedShape(x, rows);
  mlir::Value y = node.graph().norm(
      node.graph().reshape(x.value, shape), epsilon, centered, [&](ElementBuilder &b, Val normal) {
        return finish(b, delinearize(linearize(b.indices(), shape), x.shape()), normal);
      });
  return Tensor{node.graph().reshape(y, x.shape()), scale.dtype, x.extents};
}

namespace {

Expected<Results> layerNormalization(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = TRY(node.axis("axis", -1, x.rank()));
  Results results = TRY(normalize(node, x, {axis}, true, node.input(1), node.input(2)));
  if (!node.wants(1) && !node.wants(2))
    return results;
  Tensor stashed = node.cast(x, TRY(node.dtype("stash_type", DType::Float)));
  if (!isFloat(stashed.dtype))
    return makeError("'stash_type' must be a floating-point type");
  Moments moments = momentsOf(node, stashed, axesBetween(axis, x.rank()));
  results.push_back(moments.mean);
  results.push_back(node.map(stashed.dtype, moments.variance, [&](Val variance) {
    return 1 / sqrt(variance + node.real("epsilon", 1e-5));
  }));
  return results;
}

Expected<Results> rmsNormalization(Node &node) {
  Tensor x = node.input(0);
  return normalize(node, x, {TRY(node.axis("axis", -1, x.rank()))}, false, node.input(1), {});
}

/// ONNX Runtime's forerunner of RMSNormalization.
Expected<Results> simplifiedLayerNormalization(Node &node) {
  Results results = TRY(rmsNormalization(node));
  if (!node.wants(1))
    return results;
  Tensor x = node.input(0);
  x = node.cast(x, x.dtype == DType::Double ? x.dtype : DType::Float);
  Moments moments = momentsOfRows(node, x, {TRY(node.axis("axis", -1, x.rank()))}, false);
  results.push_back(node.map(x.dtype, moments.variance, [&](Val meanSquare) {
    return 1 / sqrt(meanSquare + node.real("epsilon", 1e-5));
  }));
  return results;
}

/// A vector with a number for each channel, shaped to broadcast to `x`.
Expected<Tensor> perChannel(Node &node, const Tensor &x, const Tensor &given, StringRef role) {
  // Before opset 9, BatchNormalization may have a number for each element of a sample. Some
  // exporters say so, and yet give one for each channel.
  if (!node.flag("spatial", true) && given.rank() > 1)
    return node.cast(TRY(node.conform(given, role, x.sizes().slice(1))), x.dtype);
  Tensor vector = TRY(node.conform(given, role, {x.rank() > 1 ? x.size(1) : Size(1)}));
  if (vector.elementType() == x.elementType())
    vector.dtype = x.dtype;
  return node.reshape(node.cast(vector, x.dtype),
                      vector.sizes() + Shape(std::max<int64_t>(x.rank() - 2, 0), 1));
}

/// Without `groups`, each channel is one.
Expected<Results> normalizeChannels(Node &node, std::optional<int64_t> groups, Tensor scale,
                                    Tensor bias) {
  Tensor x = node.input(0);
  scale = TRY(perChannel(node, x, scale, "the scale"));
  bias = TRY(perChannel(node, x, bias, "the bias"));
  return normalize(node, x, {2, groups}, true, scale, bias);
}

Expected<Results> instanceNormalization(Node &node) {
  TRY(expectRankAtLeast(node.input(0), "the input", 2));
  return normalizeChannels(node, std::nullopt, node.input(1), node.input(2));
}

Expected<Results> groupNormalization(Node &node) {
  Tensor x = node.input(0);
  TRY(expectRankAtLeast(x, "the input", 2));
  int64_t groups = TRY(node.requiredSize("num_groups"));
  Size channels = x.size(1);
  if (!channels.extent && channels.bound % groups != 0)
    return makeError("{0} channels do not make {1} groups", channels.bound, groups);
  node.requireEqual(channels.expr() % groups, 0, "the channels do not make whole groups");
  // Before opset 21, each group has one scale and one bias.
  auto spread = [&](const Tensor &vector) {
    if (node.opset() >= 21 || vector.sizes() != Sizes{groups})
      return vector;
    Sizes grouped = {groups, node.sizeOf(channels.expr() / groups)};
    return node.reshape(node.broadcast(node.unsqueeze(vector, 1), grouped), {channels});
  };
  Tensor scale = spread(node.input(1));
  return normalizeChannels(node, groups, scale, spread(node.input(2)));
}

Expected<Results> batchNormalization(Node &node) {
  Tensor x = node.input(0);
  TRY(expectRankAtLeast(x, "the input", 1));
  Tensor scale = TRY(perChannel(node, x, node.input(1), "the scale"));
  Tensor bias = TRY(perChannel(node, x, node.input(2), "the bias"));
  Moments stored{TRY(perChannel(node, x, node.input(3), "the mean")),
                 TRY(perChannel(node, x, node.input(4), "the variance"))};
  // Before opset 14, it is the further outputs that ask for the batch's own statistics.
  bool trains = node.flag("training_mode",
                          node.opset() < 14 && node.outputCount() > 1 && !node.flag("is_test"));
  if (trains && x.rank() < 2)
    return makeError("training needs an input with channels");
  if (trains && !node.flag("spatial", true))
    return makeError("training with 'spatial' = 0 is not supported");
  Shape axes = axesBetween(0, x.rank());
  llvm::erase(axes, 1);
  Moments used = trains ? momentsOf(node, x, axes) : stored;

  double epsilon = node.real("epsilon", 1e-5);
  Tensor factor = TRY(node.elementwise(x.dtype, {scale, used.variance}, [&](ArrayRef<Val> in) {
    return in[0] / sqrt(in[1] + epsilon);
  }));
  Results results =
      TRY(node.elementwise(x.dtype, {x, used.mean, factor, bias},
                           [](ArrayRef<Val> in) { return (in[0] - in[1]) * in[2] + in[3]; }));
  if (!trains)
    return results;
  auto addResult = [&](const Tensor &numbers) {
    results.push_back(
        node.cast(node.reshape(numbers, {node.count(numbers.sizes())}), node.input(3).dtype));
  };
  double momentum = node.real("momentum", 0.9);
  for (auto moment : {&Moments::mean, &Moments::variance}) {
    Tensor running =
        TRY(node.elementwise(x.dtype, {stored.*moment, used.*moment}, [&](ArrayRef<Val> in) {
          Val kept = in[0] * momentum;
          return kept + in[1] * (1 - momentum);
        }));
    addResult(running);
  }
  if (node.opset() < 14) {
    addResult(used.mean);
    addResult(node.map(x.dtype, used.variance,
                       [&](Val variance) { return 1 / sqrt(variance + epsilon); }));
  }
  return results;
}

Expected<Results> meanVarianceNormalization(Node &node) {
  Tensor x = node.input(0);
  Shape axes = node.flag("across_channels") ? Shape{0, 1, 2, 3} : Shape{0, 2, 3};
  llvm::erase_if(axes, [&](int64_t axis) { return axis >= x.rank(); });
  if (node.has("axes"))
    axes = Shape(node.integers("axes"));
  Moments moments = momentsOf(node, x, TRY(normalizeAxes(axes, x.rank())));
  return node.elementwise(x.dtype, {x, moments.mean, moments.variance}, [&](ArrayRef<Val> in) {
    Val deviation = in[0] - in[1];
    return node.flag("normalize_variance", true) ? deviation / (sqrt(in[2]) + 1e-9) : deviation;
  });
}

Expected<Results> lpNormalization(Node &node) {
  Tensor x = node.input(0);
  int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2)
    return makeError("'p' must be 1 or 2");
  Tensor norm = node.reduceAxes(
      x, TRY(node.axis("axis", -1, x.rank())), true, Combiner::Sum,
      [&](ElementBuilder &, Val term, ArrayRef<Index>) { return p == 1 ? abs(term) : term * term; },
      [&](ElementBuilder &, Val sum) { return p == 1 ? sum : sqrt(sum); });
  return node.elementwise(x.dtype, {x, norm}, [](ArrayRef<Val> in) {
    Val quotient = in[0] / in[1];
    return select(in[1] == 0, in[1], quotient);
  });
}

constexpr Operator operators[] = {
    {"BatchNormalization", 1, "Fffff", "epsilon is_test momentum spatial training_mode",
     batchNormalization},
    {"GroupNormalization", 18, "FFF", "epsilon num_groups stash_type", groupNormalization},
    {"InstanceNormalization", 1, "FFF", "epsilon", instanceNormalization},
    {"LayerNormalization", 17, "FF|F", "axis epsilon stash_type", layerNormalization},
    {"LpNormalization", 1, "F", "axis p", lpNormalization},
    {"MeanVarianceNormalization", 1, "F", "across_channels axes normalize_variance",
     meanVarianceNormalization},
    {"MeanVarianceNormalization", 9, "F", "axes", meanVarianceNormalization},
    {"RMSNormalization", 23, "Ff", "axis epsilon stash_type", rmsNormalization},
    {"SimplifiedLayerNormalization", 1, "Ff", "axis epsilon stash_type",
     simplifiedLayerNormalization},
    {"com.microsoft.SimplifiedLayerNormalization", 1, "Ff", "axis epsilon stash_type",
     simplifiedLayerNormalization},
};

} // namespace

ArrayRef<Operator> normalizationOperators() { return operators; }

} // namespace castnn::onnx

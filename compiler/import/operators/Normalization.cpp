// The normalisations. The IR has them along the last axis, which views arrange.
#include "compiler/import/operators/Normalization.h"

#include <cmath>

namespace castnn::onnx {

using graph::Combiner;

Expected<Tensor> normalize(Node &node, const Tensor &x, ArrayRef<int64_t> rows, bool centered,
                           Tensor scale, Tensor bias, double epsilon) {
  scale = TRY(node.broadcastTo(scale, x.sizes()));
  if (bias)
    bias = TRY(node.broadcastTo(bias, x.sizes()));
  if (x.elementCount() == 0)
    return node.cast(x, scale.dtype);
  auto finish = [&](ElementBuilder &b, Val normal) {
    Indices at = delinearize(linearize(b.indices(), rows), x.shape());
    Val scaled = convert(normal, scale.elementType()) * scale.read(b, at);
    return bias ? scaled + bias.read(b, at) : scaled;
  };
  mlir::Value input = node.graph().reshape(x.value, rows);
  mlir::Value y = node.graph().norm(input, node.real("epsilon", epsilon), centered, finish);
  return Tensor{node.graph().reshape(y, x.shape()), scale.dtype, x.extents};
}

namespace {

Tensor mean(Node &node, const Tensor &x, ArrayRef<int64_t> axes) {
  int64_t count = 1;
  for (int64_t axis : axes)
    count *= x.dim(axis);
  return node.reduceAxes(x, axes, true, Combiner::Sum, nullptr,
                         [&](ElementBuilder &, Val sum) { return sum / count; });
}

struct Moments {
  Tensor mean;
  Tensor variance;
};

/// The mean is corrected by that of the deviations from it, which makes it exact for equal
/// elements. The variance has a pass of its own, so that a large mean does not cancel it.
Moments momentsOf(Node &node, const Tensor &x, ArrayRef<int64_t> axes) {
  auto deviations = [&](const Tensor &center) {
    return node.map(x.dtype, x.sizes(), [&](ElementBuilder &b) {
      Val element = x.read(b);
      return element - center.read(b);
    });
  };
  Tensor rough = mean(node, x, axes);
  Tensor error = mean(node, deviations(rough), axes);
  Tensor center = node.map(x.dtype, rough.sizes(), [&](ElementBuilder &b) {
    Val estimate = rough.read(b);
    Val correction = error.read(b);
    Val corrected = estimate + correction;
    return select(abs(correction) < HUGE_VAL, corrected, estimate);
  });
  Tensor squares = node.map(x.dtype, deviations(center), [](Val d) { return d * d; });
  return {center, mean(node, squares, axes)};
}

/// The shape of `x` with the axes from `axis` on joined.
Shape rowsFrom(const Tensor &x, int64_t axis) {
  Shape rows(x.shape().take_front(axis));
  rows.push_back(product(x.shape().drop_front(axis)));
  return rows;
}

Expected<int64_t> firstNormalizedAxis(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = TRY(node.axis("axis", -1, x.rank()));
  if (x.sizes().slice(axis).isBounded())
    return makeError("the size of a normalised axis depends on the data");
  return axis;
}

Expected<Results> layerNormalization(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = TRY(firstNormalizedAxis(node));
  Results results = TRY(normalize(node, x, rowsFrom(x, axis), true, node.input(1), node.input(2)));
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
  return normalize(node, x, rowsFrom(x, TRY(firstNormalizedAxis(node))), false, node.input(1), {});
}

/// A vector with a number for each channel, shaped to broadcast to `x`.
Expected<Tensor> perChannel(Node &node, const Tensor &x, const Tensor &vector, StringRef role) {
  int64_t channels = x.rank() > 1 ? x.dim(1) : 1;
  // Before opset 9, BatchNormalization may have a number for each element of a sample. Some
  // exporters say so, and yet give one for each channel.
  if (!node.flag("spatial", true) && vector.rank() > 1) {
    TRY(expectShape(vector, role, x.shape().drop_front()));
    return node.cast(vector, x.dtype);
  }
  TRY(expectShape(vector, role, channels));
  Shape shape(std::max<int64_t>(x.rank() - 1, 1), 1);
  shape[0] = channels;
  return node.reshape(vector.elementType() == x.elementType() ? Tensor{vector.value, x.dtype}
                                                              : node.cast(vector, x.dtype),
                      shape);
}

Expected<Results> normalizeGroups(Node &node, int64_t groups, Tensor scale, Tensor bias) {
  Tensor x = node.input(0);
  scale = TRY(perChannel(node, x, scale, "the scale"));
  bias = TRY(perChannel(node, x, bias, "the bias"));
  int64_t length = product(x.shape().drop_front()) / std::max<int64_t>(groups, 1);
  return normalize(node, x, {x.dim(0), groups, length}, true, scale, bias);
}

Expected<Results> instanceNormalization(Node &node) {
  TRY(expectRankAtLeast(node.input(0), "the input", 2));
  return normalizeGroups(node, node.input(0).dim(1), node.input(1), node.input(2));
}

Expected<Results> groupNormalization(Node &node) {
  Tensor x = node.input(0);
  TRY(expectRankAtLeast(x, "the input", 2));
  int64_t groups = TRY(node.requiredSize("num_groups"));
  if (x.dim(1) % groups != 0)
    return makeError("{0} channels do not make {1} groups", x.dim(1), groups);
  // Before opset 21, each group has one scale and one bias.
  auto spread = [&](const Tensor &vector) {
    if (node.opset() >= 21 || vector.shape() != ArrayRef(groups))
      return vector;
    return node.view(vector, {x.dim(1)},
                     [&](ArrayRef<Index> at) { return Indices{at[0] / (x.dim(1) / groups)}; });
  };
  Tensor scale = spread(node.input(1));
  return normalizeGroups(node, groups, scale, spread(node.input(2)));
}

Expected<Results> batchNormalization(Node &node) {
  Tensor x = node.input(0);
  TRY(expectRankAtLeast(x, "the input", 1));
  Tensor scale = TRY(perChannel(node, x, node.input(1), "the scale"));
  Tensor bias = TRY(perChannel(node, x, node.input(2), "the bias"));
  Moments stored{TRY(perChannel(node, x, node.input(3), "the mean")),
                 TRY(perChannel(node, x, node.input(4), "the variance"))};
  bool trains = node.flag("training_mode");
  if (trains && (x.isBounded() || x.rank() < 2))
    return makeError("'training_mode' needs an input of static sizes with channels");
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
  double momentum = node.real("momentum", 0.9);
  for (auto moment : {&Moments::mean, &Moments::variance}) {
    Tensor running =
        TRY(node.elementwise(x.dtype, {stored.*moment, used.*moment}, [&](ArrayRef<Val> in) {
          Val kept = in[0] * momentum;
          return kept + in[1] * (1 - momentum);
        }));
    results.push_back(
        node.cast(node.reshape(running, {running.elementCount()}), node.input(3).dtype));
  }
  return results;
}

Expected<Results> meanVarianceNormalization(Node &node) {
  Tensor x = node.input(0);
  Shape axes = node.has("axes") ? Shape(node.integers("axes")) : Shape{0, 2, 3};
  Moments moments = momentsOf(node, x, TRY(normalizeAxes(axes, x.rank())));
  return node.elementwise(x.dtype, {x, moments.mean, moments.variance}, [](ArrayRef<Val> in) {
    Val deviation = in[0] - in[1];
    return deviation / (sqrt(in[2]) + 1e-9);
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

constexpr llvm::StringLiteral staticRows = "The normalised axes must be static";

constexpr Operator operators[] = {
    {"BatchNormalization", 1, "Fffff", "epsilon is_test momentum spatial training_mode",
     batchNormalization, Bounded::Yes},
    {"GroupNormalization", 18, "FFF", "epsilon num_groups stash_type", groupNormalization,
     Bounded::Batch},
    {"InstanceNormalization", 1, "FFF", "epsilon", instanceNormalization, Bounded::Batch},
    {"LayerNormalization", 17, "FF|F", "axis epsilon stash_type", layerNormalization, Bounded::Yes,
     staticRows},
    {"LpNormalization", 1, "F", "axis p", lpNormalization, Bounded::Yes},
    {"MeanVarianceNormalization", 9, "F", "axes", meanVarianceNormalization},
    {"RMSNormalization", 23, "Ff", "axis epsilon stash_type", rmsNormalization, Bounded::Yes,
     staticRows},
};

} // namespace

ArrayRef<Operator> normalizationOperators() { return operators; }

} // namespace castnn::onnx

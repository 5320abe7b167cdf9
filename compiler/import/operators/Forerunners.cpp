// Operators that ONNX Runtime had before ONNX did, and others that exporters take from it.
#include "compiler/import/operators/Delegation.h"

namespace castnn::onnx {
namespace {

Expected<Results> expandDims(Node &node) {
  return applyAs(node, "Unsqueeze", {node.input(0), node.reshape(TRY(node.scalar(1)), {1})});
}

Expected<Results> range(Node &node) {
  Tensor step = node.input(2) ? node.input(2) : node.fill(node.input(0).dtype, {}, 1);
  return applyAs(node, "Range", {node.input(0), node.input(1), step});
}

Expected<Results> matMulInteger16(Node &node) {
  bool hasSigns = isSigned(node.input(0).dtype) || isSigned(node.input(1).dtype);
  DType sum = hasSigns ? DType::Int32 : DType::UInt32;
  Tensor lhs = node.cast(node.input(0), sum);
  return node.matmul(lhs, node.cast(node.input(1), sum));
}

/// The distance from each row of one matrix to each of another. It is summed from differences,
/// since a GEMM would cancel for rows that are near each other.
Expected<Results> distances(Node &node) {
  bool takesRoot = TRY(node.choice("metric", {"sqeuclidean", "euclidean"})) == "euclidean";
  Tensor lhs = node.input(0);
  TRY(expectRank(lhs, "A", 2));
  TRY(expectRank(node.input(1), "B", 2));
  Tensor rhs = TRY(node.conform(node.input(1), "B", {node.input(1).size(0), lhs.size(1)}));
  Sizes sizes = {lhs.size(0), rhs.size(0)};
  TRY(checkShape(sizes.bounds()));
  // With the features first, neighbouring results read neighbouring elements.
  Tensor columns = node.map(rhs.dtype, node.transpose(rhs, {1, 0}), [](Val x) { return x; });
  auto square = [&](ElementBuilder &b) {
    Val own = lhs.read(b, {b.index(0), b.index(2)});
    Val difference = own - columns.read(b, {b.index(2), b.index(1)});
    return difference * difference;
  };
  return node.reduce(lhs.dtype, sizes, graph::Combiner::Sum, {lhs.size(1)}, square,
                     [&](ElementBuilder &, Val sum) { return takesRoot ? sqrt(sum) : sum; });
}

/// PyTorch's `unfold`: windows along one axis, each of which lies along a new last axis.
Expected<Results> unfold(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = TRY(node.axis("dim", -1, x.rank()));
  int64_t length = TRY(node.requiredSize("size"));
  int64_t step = TRY(node.size("step", 1, 1));
  if (length > x.dim(axis))
    return makeError("a window of {0} does not fit the input {1}", length, x.str());
  SizeExpr room = x.size(axis).expr() - length;
  node.requireMargin(room, "the window does not fit the input");
  Sizes sizes = x.sizes() + Sizes{length};
  sizes[axis] = node.sizeOf(room / step + 1);
  TRY(checkShape(sizes.bounds()));
  return node.view(x, sizes, [&](ArrayRef<Index> at) {
    return replaced(at.drop_back(), axis, at[axis] * step + at.back());
  });
}

/// These have further attributes for other layouts and for speculative decoding.
Expected<Results> withPlainState(Node &node) {
  static constexpr std::pair<llvm::StringLiteral, int64_t> defaults[] = {
      {"channels_last", 0},
      {"dilation", 1},
      {"input_channel_offset", 0},
      {"input_channels", 0},
      {"ndim", 1},
      {"state_channels_last", -1},
      {"state_length", 0},
      {"state_update_capacity", 0},
      {"state_window", 0}};
  for (auto [name, value] : defaults)
    if (node.integer(name, value) != value)
      return makeError("'{0}' is supported only with its default, {1}", name, value);
  return asStandard(node);
}

Expected<Results> identity(Node &node) { return Results{node.operands()[0]}; }

constexpr Operator operators[] = {
    // A model that was saved for a GPU has these where its tensors change device.
    {"MemcpyFromHost", 1, "?", "", identity},
    {"MemcpyToHost", 1, "?", "", identity},
    {"com.microsoft.CDist", 1, "FF", "metric", distances},
    {"com.microsoft.CausalConvWithState", 1, "FF|FF",
     "activation channels_last dilation input_channel_offset input_channels ndim "
     "state_channels_last state_length state_update_capacity state_window",
     withPlainState, "Only what the standard operator has"},
    {"com.microsoft.ExpandDims", 1, "Ti", "", expandDims, "Constant `axis`"},
    {"com.microsoft.GatherND", 1, "Ti", "", asStandard},
    {"com.microsoft.GridSample", 1, "Tf", "align_corners mode padding_mode", asStandard},
    {"com.microsoft.LinearAttention", 1, "FFF|fFF",
     "chunk_size kv_num_heads q_num_heads scale state_window update_rule", withPlainState,
     "No `state_window`"},
    {"com.microsoft.MatMulInteger16", 1, "ii", "", matMulInteger16},
    {"com.microsoft.Pad", 1, "Ti|T", "mode", asStandard},
    {"com.microsoft.Range", 1, "NN|N", "", range},
    {"com.microsoft.Trilu", 1, "T|i", "upper", asStandard},
    {"com.microsoft.UnfoldTensor", 1, "T", "dim size step", unfold},
};

} // namespace

ArrayRef<Operator> forerunnerOperators() { return operators; }

} // namespace castnn::onnx

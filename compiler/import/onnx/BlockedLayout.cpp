// Follows the blocked images through a graph, and gathers what their shapes say of the block.
#include "compiler/import/onnx/BlockedLayout.h"

#include "compiler/import/onnx/BlockVotes.h"
#include "compiler/import/onnx/Schedule.h"
#include "compiler/import/onnx/TensorLoader.h"
#include "compiler/support/Errors.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Endian.h"
#include "llvm/TargetParser/Host.h"

#include <set>

using namespace llvm;

namespace castnn::onnx {
namespace {

constexpr StringLiteral blockedDomain = "com.microsoft.nchwc";
constexpr StringLiteral remedy = "compile the original model, or save it with ORT_ENABLE_EXTENDED";

bool hasBlockedNodes(const Graph &graph) {
  return any_of(graph.nodes, [](const GraphNode &node) {
    return node.domain == blockedDomain || any_of(node.attributes, [](const Attribute &attribute) {
             return attribute.graph && hasBlockedNodes(*attribute.graph);
           });
  });
}

int64_t integerOf(const GraphNode &node, StringRef name, int64_t fallback) {
  for (const Attribute &attribute : node.attributes)
    if (attribute.name == name && attribute.ints.size() == 1)
      return attribute.ints[0];
  return fallback;
}

/// Whether the node gives the same on images in blocks as on plain ones.
bool ignoresOrder(const GraphNode &node) {
  static const std::set<StringRef> elementwise = {
      "Add",         "Clip",      "Div",       "Elu",  "FastGelu",  "Gelu",
      "HardSigmoid", "HardSwish", "LeakyRelu", "Mul",  "QuickGelu", "Relu",
      "Sigmoid",     "Sub",       "Sum",       "Tanh", "Identity"};
  return node.opType == "Concat" ? integerOf(node, "axis", 0) == 1
                                 : elementwise.contains(node.opType);
}

class BlockFinder {
public:
  explicit BlockFinder(StringRef path) : loader(path) {}

  Error visit(Graph &graph);
  Expected<int64_t> block(function_ref<void(std::string)> remark);

  std::vector<GraphNode *> blockedNodes;

private:
  /// The names of one graph; no blocked image leaves its own.
  struct Names {
    StringMap<const StoredTensor *> weights;
    /// Each blocked image's channels with their padding, or 0 if only its shape would tell.
    StringMap<int64_t> images;
  };

  /// These give the channels of the node's result.
  Expected<int64_t> visitBlocked(const GraphNode &node, const Names &names);
  Expected<int64_t> visitConv(const GraphNode &node, const Names &names);
  Expected<int64_t> visitPlain(GraphNode &node, const Names &names);
  Expected<bool> exposesBlocks(const GraphNode &node, const Names &names);

  TensorLoader loader;
  /// The sizes that some shape calls for.
  std::set<int64_t> needed;
  std::vector<const StoredTensor *> filters;
};

Expected<int64_t> BlockFinder::visitConv(const GraphNode &node, const Names &names) {
  const StoredTensor *filter = names.weights.lookup(node.inputs.size() > 1 ? node.inputs[1] : "");
  if (!filter || filter->sparseIndices || filter->data.shape.size() != 4 ||
      filter->data.dtype != DType::Float)
    return makeError("the weights must be stored floats of rank 4");
  TRY(checkShape(filter->data.shape));
  if (!is_contained(filters, filter))
    filters.push_back(filter);
  int64_t outputs = filter->data.shape[0];
  int64_t inputs = filter->data.shape[1];
  int64_t groups = std::max<int64_t>(integerOf(node, "group", 1), 1);
  bool isDepthwise = groups > 1 && inputs == 1;
  // A convolution reads a plain image if its channels are fewer than a block.
  bool readsBlocks = names.images.contains(node.inputs[0]);
  if (!readsBlocks && (groups > 1 || inputs >= wideBlock))
    return makeError("'{0}' is not stored in blocks of channels", node.inputs[0]);
  if (!readsBlocks && inputs >= narrowBlock)
    needed.insert(wideBlock);
  if ((isDepthwise ? outputs : outputs / groups) % wideBlock != 0 ||
      (readsBlocks && !isDepthwise && inputs % wideBlock != 0))
    needed.insert(narrowBlock);
  return outputs;
}

Expected<int64_t> BlockFinder::visitBlocked(const GraphNode &node, const Names &names) {
  if (node.inputs.empty() || node.opType == "ReorderInput")
    return 0;
  if (node.opType == "Conv")
    return visitConv(node, names);
  if (!names.images.contains(node.inputs[0]))
    return makeError("'{0}' is not stored in blocks of channels", node.inputs[0]);
  int64_t channels = names.images.lookup(node.inputs[0]);
  if (integerOf(node, "channels", INT64_MAX) <= channels - narrowBlock)
    needed.insert(wideBlock);
  return channels;
}

/// Around an Add that may broadcast, the optimiser reshapes to N x C/block x H x W x block and
/// back.
Expected<bool> BlockFinder::exposesBlocks(const GraphNode &node, const Names &names) {
  if (node.opType != "Reshape" || node.inputs.size() != 2 || !names.weights.count(node.inputs[1]))
    return false;
  TensorData shape = TRY(loader.load(*names.weights.lookup(node.inputs[1])));
  int64_t rank = product(shape.shape);
  auto size = [&](int64_t axis) {
    return support::endian::read64le(shape.bytes.data.data() + axis * sizeof(int64_t));
  };
  if (shape.dtype != DType::Int64 || rank < 4 || rank > 5 || size(0) || size(2) || size(3))
    return false;
  if (rank == 5)
    needed.insert(static_cast<int64_t>(size(4)));
  return true;
}

Expected<int64_t> BlockFinder::visitPlain(GraphNode &node, const Names &names) {
  if (TRY(exposesBlocks(node, names))) {
    node.opType = "Identity";
    node.inputs.resize(1);
    node.attributes.clear();
  }
  SmallVector<int64_t> channels;
  bool mixesOrders = false;
  for (const std::string &input : node.inputs) {
    const StoredTensor *weight = names.weights.lookup(input);
    if (names.images.contains(input))
      channels.push_back(names.images.lookup(input));
    else
      mixesOrders |= !input.empty() && !(weight && weight->data.shape.empty());
  }
  if (mixesOrders || !ignoresOrder(node))
    return makeError("it would see the order of an image that is stored in blocks of channels; {0}",
                     remedy);
  if (node.opType != "Concat")
    return *max_element(channels);
  return is_contained(channels, 0) ? 0 : std::min<int64_t>(sum_of(channels), INT32_MAX);
}

Error BlockFinder::visit(Graph &graph) {
  Names names;
  for (const StoredTensor &weight : graph.initializers)
    names.weights[weight.name] = &weight;
  auto isBlocked = [&](const std::string &name) { return names.images.contains(name); };
  for (auto [number, node] : enumerate(graph.nodes)) {
    for (Attribute &attribute : node.attributes) {
      if (!attribute.graph || !hasBlockedNodes(*attribute.graph))
        continue;
      auto copy = std::make_shared<Graph>(*attribute.graph);
      attribute.graph = copy;
      TRY(visit(*copy));
    }
    bool isOwn = node.domain == blockedDomain;
    if (isOwn)
      blockedNodes.push_back(&node);
    else if (none_of(node.inputs, isBlocked))
      continue;
    std::string place = describeNode(node, nodeName(graph, number));
    int64_t channels =
        TRY(errorAt(place, isOwn ? visitBlocked(node, names) : visitPlain(node, names)));
    if (!node.outputs.empty() && node.opType != "ReorderOutput")
      names.images[node.outputs[0]] = channels;
  }
  for (const ValueInfo &output : graph.outputs)
    if (isBlocked(output.name))
      return makeError("the output '{0}' is stored in blocks of channels; {1}", output.name,
                       remedy);
  return Error::success();
}

Expected<int64_t> BlockFinder::block(function_ref<void(std::string)> remark) {
  if (needed.size() > 1 ||
      (needed.size() == 1 && !needed.count(narrowBlock) && !needed.count(wideBlock)))
    return makeError("its NCHWc nodes fit neither blocks of 8 channels nor of 16; {0}", remedy);
  // Without weights, a block only decides the padding, which nothing then reads.
  if (!needed.empty() || filters.empty())
    return needed.empty() ? narrowBlock : *needed.begin();

  StringMap<bool> features = sys::getHostCPUFeatures();
  int64_t own = features.lookup("sse2") && !features.lookup("avx512f") ? narrowBlock : wideBlock;
  BlockVotes votes;
  for (const StoredTensor *filter : filters)
    votes.add(TRY(errorAt("weight '" + filter->name + "'", loader.load(*filter))));
  std::optional<int64_t> likely = votes.winner();
  if (likely && *likely != own)
    return makeError("its weights seem to be in blocks of {0} channels, but ONNX Runtime on this "
                     "machine reads blocks of {1}, and the file does not say which; {2}",
                     *likely, own, remedy);
  if (!likely)
    remark(formatv("its weights are read in blocks of {0} channels, as ONNX Runtime on this "
                   "machine reads them; if a machine {1} AVX-512 saved the file, {2}",
                   own, own == wideBlock ? "without" : "with", remedy));
  return own;
}

} // namespace

Error resolveBlockedLayout(Model &model, StringRef path, function_ref<void(std::string)> remark) {
  if (!hasBlockedNodes(model.graph))
    return Error::success();
  BlockFinder finder(path);
  TRY(finder.visit(model.graph));
  int64_t block = TRY(finder.block(remark));
  for (GraphNode *node : finder.blockedNodes)
    node->attributes.push_back({.name = blockAttribute.str(), .ints = {block}});
  return Error::success();
}

} // namespace castnn::onnx

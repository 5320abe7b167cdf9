// A backward walk finds what each layer and those after it would gain by planes. A forward walk
// then decides, since it knows how each input is stored.
#include "targets/cpu/select/PlanarLayout.h"

#include "compiler/generate/Workload.h"
#include "compiler/memory/OperandStrides.h"
#include "compiler/memory/Planes.h"
#include "compiler/rewrite/Regions.h"
#include "compiler/rewrite/StoredOrder.h"
#include "compiler/select/Selection.h"
#include "compiler/select/Shapes.h"
#include "compiler/support/Errors.h"
#include "dialects/graph/Planar.h"
#include "targets/cpu/schedule/ConvSelection.h"
#include "targets/cpu/select/AmxSelection.h"
#include "targets/cpu/select/DepthFirstFusion.h"
#include "targets/cpu/select/GemmInstructions.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn::cpu {

static PlanarShape planarShapeOf(Operation *op) {
  return {windowShapeOf(cast<ProducerOp>(op)), llvm::isa<PoolOp>(op)};
}

std::optional<std::string> whyNotPlanar(Operation *op, const InstructionSet &isa) {
  bool isPool = llvm::isa<PoolOp>(op);
  if (zeroPointOf(op) ? !isPool : !computesInFloat32(cast<ProducerOp>(op)))
    return "the operands are not float32";
  return castnn::whyNotPlanar(windowShapeOf(cast<ProducerOp>(op)), isPool, isa);
}

namespace {

/// Whether the elements of `tensor` at `at` are neighbours along the last dimension of `domain`
/// that moves, leaving out the `skipped` last ones. The tensor under its views has `strides`.
bool isContiguous(Value tensor, ArrayRef<Index> at, ArrayRef<int64_t> domain,
                  ArrayRef<int64_t> strides, size_t skipped = 0) {
  ArrayRef<int64_t> dims = domain.drop_back(skipped);
  while (!dims.empty() && dims.back() == 1)
    dims = dims.drop_back();
  if (dims.empty() || product(domain) == 0)
    return true;
  // A transposed convolution's phases take turns along a line, and each is such a run.
  Digits split = digitsOf(dot(throughViews(tensor, at).indices, strides), domain);
  return llvm::any_of(split.digits, [&](const Digit &digit) {
    return digit.dim + 1 == dims.size() && digit.stride == 1;
  });
}

/// The same for any use that is no layer's input. A reduction has vectors along either its last
/// extent or its result's last dimension.
bool isContiguous(OpOperand &use, ArrayRef<int64_t> strides) {
  Operation *user = use.getOwner();
  Value tensor = use.get();
  if (auto read = dyn_cast<ReadOp>(user)) {
    SmallVector<int64_t> domain = domainOf(*enclosingScalarRegion(read));
    auto reduce = dyn_cast<ReduceOp>(tensorOpOf(read));
    return isContiguous(tensor, indicesOf(read), domain, strides) ||
           (reduce && isContiguous(tensor, indicesOf(read), domain, strides,
                                   domain.size() - shapeOf(reduce).size()));
  }
  Indices at = domainIndices(shapeOf(tensor));
  if (auto gather = dyn_cast<GatherOp>(user)) {
    SmallVector<int64_t> domain = domainOf(*enclosingScalarRegion(gather));
    for (auto [index, value] : llvm::zip_equal(at, gather.getIndices())) {
      auto coordinate = value.getDefiningOp<IndexOp>();
      index = coordinate ? domainIndices(domain)[coordinate.getDim()] : 0;
    }
    return isContiguous(tensor, at, domain, strides);
  }
  return isContiguous(tensor, at, shapeOf(tensor), strides);
}

class LayoutChooser {
public:
  LayoutChooser(Operation *model, const InstructionSet &isa)
      : isa(isa), savedInGroups(savingsByFusion(model, isa)) {}

  void weigh(Operation *layer) {
    // Planes must be clearly better: estimates are rough.
    constexpr double share = 0.97;
    constexpr double leastSavedCycles = 10'000;
    double gain =
        share * nhwcCycles(layer) - leastSavedCycles - planarCycles(planarShapeOf(layer), isa);
    gain -= savedInGroups.lookup(layer);
    Value result = layer->getResult(0);
    gain += epilogueGain(cast<ProducerOp>(layer));
    if (shapeOf(result).back() > 1)
      allUses(result, [&](OpOperand &use) {
        gain += gainOfUse(result, use);
        return true;
      });
    gains[layer] = gain;
  }

  void decide(Operation *layer) {
    OpOperand &input = layer->getOpOperand(0);
    bool hasPlanes = hasPlanarInput(layer);
    bool suitsNhwc = acceptsStrides(input, naturalStrides(rootOf(input.get())));
    double gain = gains.lookup(layer) + (hasPlanes - suitsNhwc) * transposing(input.get());
    cast<ProducerOp>(layer).getElementRegion().walk([&](ReadOp read) {
      if (isConstantTensor(read.getTensor()))
        return;
      Shape strides = naturalStrides(rootOf(read.getTensor()));
      ArrayRef<int64_t> domain = shapeOf(layer->getResult(0));
      auto runsAlong = [&](size_t fromEnd) {
        return isContiguous(read.getTensor(), indicesOf(read), domain, strides, fromEnd);
      };
      gain += (runsAlong(1) - runsAlong(0)) * transposing(read.getTensor());
    });
    if (gain <= 0)
      return;
    if (!hasPlanes && !(suitsNhwc && shapeOf(input.get()).back() <= fewChannels))
      copyToPlanes(input);
    layer->setAttr(planarAttrName, UnitAttr::get(layer->getContext()));
    recordSelection(layer, planarAlgorithmOf(layer));
  }

private:
  double transposing(Value tensor) const {
    return transposeCycles(std::min(elementCount(tensor), elementCount(rootOf(tensor))), isa);
  }

  double nhwcCycles(Operation *layer) const {
    return estimateCycles(algorithmOf(layer), windowShapeOf(cast<ProducerOp>(layer)), isa);
  }

  /// An epilogue runs once for each vector, however few of its lanes are in use.
  double epilogueGain(ProducerOp layer) const {
    ArrayRef<int64_t> shape = layer.getTensorType().getShape();
    auto vectorsIfRunsHave = [&](int64_t length) {
      return real(product(shape)) / real(length) * real(ceilDiv(length, isa.lanes));
    };
    return (vectorsIfRunsHave(shape.back()) -
            vectorsIfRunsHave(planarShapeOf(layer).along().output)) *
           real(instructionsIn(layer.getElementRegion())) / 2;
  }

  /// What the user saves, or loses, if `result` is stored in planes.
  double gainOfUse(Value result, OpOperand &use) const {
    Shape planes = planarStrides(shapeOf(result));
    Operation *user = tensorOpOf(use.getOwner());
    double copying = transposing(result);
    if (llvm::isa<ConvOp, PoolOp>(user)) {
      bool takesEither = user == use.getOwner() && acceptsStrides(use, planes);
      return std::clamp(gains.lookup_or(user, -copying), takesEither ? 0 : -copying, copying);
    }
    // A region that reads each element often, as a Resize does, would gather it as often. A copy
    // that has no plain strides cannot transpose whole tiles, and moves single elements.
    if (Region *region = enclosingScalarRegion(use.getOwner()))
      copying = transposeCycles(product(domainOf(*region)), isa);
    else if (!stridesThroughViews(use.get(), planes))
      copying *= 4;
    return (isContiguous(use, planes) - isContiguous(use, denseStrides(shapeOf(result)))) * copying;
  }

  /// Whether each of the layer's joined lines is contiguous.
  static bool hasPlanarInput(Operation *layer) {
    Value input = layer->getOperand(0);
    ArrayRef<int64_t> shape = shapeOf(input);
    std::optional<Shape> strides = stridesThroughViews(input, naturalStrides(rootOf(input)));
    Shape planes = planarStrides(shape);
    size_t end = shape.size() - 1;
    return strides &&
           llvm::all_of(llvm::seq(end - planarShapeOf(layer).joinedDims, end), [&](size_t dim) {
             return shape[dim] == 1 || (*strides)[dim] == planes[dim];
           });
  }

  static void copyToPlanes(OpOperand &input) {
    OpBuilder ir(input.getOwner());
    GraphBuilder graph(ir, rootOf(input.get()).getLoc());
    replaceOperand(
        input, storedWithAxisMoved(graph, input.get(), std::ssize(shapeOf(input.get())) - 1, 1));
  }

  static Algorithm planarAlgorithmOf(Operation *layer) {
    if (llvm::isa<PoolOp>(layer))
      return Algorithm::Window;
    bool isDepthwise = windowKindOf(convShapeOf(cast<ConvOp>(layer))) == WindowKind::Depthwise;
    return isDepthwise ? Algorithm::Depthwise : gemmAlgorithmOf(layer);
  }

  const InstructionSet &isa;
  /// Only NHWC layers are fused.
  llvm::DenseMap<Operation *, double> savedInGroups;
  llvm::DenseMap<Operation *, double> gains;
};

} // namespace

void choosePlanarLayers(func::FuncOp model, const InstructionSet &isa) {
  SmallVector<Operation *> layers;
  model.walk([&](ProducerOp op) {
    if (llvm::isa<ConvOp, PoolOp>(*op) && !runsOnAmx(op) && !whyNotPlanar(op, isa))
      layers.push_back(op);
  });
  LayoutChooser chooser(model, isa);
  for (Operation *layer : llvm::reverse(layers))
    chooser.weigh(layer);
  for (Operation *layer : layers)
    chooser.decide(layer);
}

PlanarAttr planarScheduleFor(Operation *op, const InstructionSet &isa) {
  PlanarSchedule planar = schedulePlanar(planarShapeOf(op), isa);
  return PlanarAttr::get(op->getContext(), planar.tileChannels, planar.tileVectors,
                         planar.blockLines, planar.blockVectors, planar.blockInputs,
                         planar.blockOutputs, planar.tasks, planar.crossesLines, planar.prefetches);
}

llvm::Expected<PlanarSchedule> readPlanarSchedule(Operation *op, PlanarAttr attr,
                                                  const InstructionSet &isa) {
  PlanarShape shape = planarShapeOf(op);
  PlanarSchedule planar{attr.getTileChannels(), attr.getTileVectors(),  attr.getBlockLines(),
                        attr.getBlockVectors(), attr.getBlockInputs(),  attr.getBlockOutputs(),
                        attr.getTasks(),        attr.getCrossesLines(), attr.getPrefetches()};
  if (planar.tileChannels > isa.registers / planar.tileVectors)
    return makeError("a tile may take at most the target's {0} vector registers", isa.registers);
  if (planar.blockLines > shape.down().output || planar.blockInputs > shape.inputChannels)
    return makeError("block_lines may be at most {0} here, and block_inputs {1}",
                     shape.down().output, shape.inputChannels);
  for (auto [name, block, tile, all] :
       {std::tuple("block_vectors", planar.blockVectors, planar.tileVectors,
                   ceilDiv(shape.along().output, isa.lanes)),
        std::tuple("block_outputs", planar.blockOutputs, planar.tileChannels,
                   shape.outputChannels)})
    if (block > all || (block < all && block % tile != 0))
      return makeError("{0} must be all {1}, or a smaller multiple of {2}", name, all, tile);
  if (planar.crossesLines && !planar.canCrossLines(shape, isa.lanes))
    return makeError("crosses_lines needs whole lines, strides of 1, and a dilation within a line");
  if (planar.prefetches && shape.isPool)
    return makeError("a pool does not prefetch");
  if (planar.scratchFloats(shape, isa.lanes) * floatBytes > mostExtraBytes)
    return makeError("a block would take more than 64 MiB of scratch");
  if (int64_t blocks = product(planar.blockCounts(shape, isa.lanes)); planar.tasks > blocks)
    return makeError("tasks may be at most {0} here", blocks);
  return planar;
}

} // namespace castnn::cpu

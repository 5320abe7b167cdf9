#include "targets/cpu/generate/gemm/RelaxedDotMicrokernel.h"

#include "targets/cpu/generate/gemm/Extensions.h"

using namespace mlir;

namespace castnn::cpu {
namespace {

/// An engine takes the rows' bytes as int8 or as uint8, as its CPU does. Where the input has the
/// other type, each sign bit is flipped, and the products with a flipped zero are subtracted.
class RelaxedDotMicrokernel : public Microkernel {
public:
  RelaxedDotMicrokernel(const BroadcastMicrokernel &base, const GemmInstruction &extension)
      : Microkernel(base), base(base), extension(extension) {}

  int64_t packedGroup() const override { return base.packedGroup(); }

  Vals accumulate(KernelBuilder &k, const InstructionSet &isa, const MicroTile &tile,
                  const Vals &accumulators) const override {
    auto without = [&] { return base.accumulate(k, isa, tile, accumulators); };
    if (tile.liveSteps || tile.depth.empty() || tile.depth.back().stride != group() ||
        tile.depth.back().extent % 2 != 0 || tile.vectors * lanes > tile.panelWidth)
      return without();
    return k.branch(cpuHas(k, extension), [&] { return multiply(k, tile, accumulators); }, without);
  }

private:
  using Factors = function_ref<Vals(const Index &offset)>;

  Vals multiply(KernelBuilder &k, const MicroTile &tile, const Vals &accumulators) const {
    Type type = accumulators.front().type();
    int64_t isUnsigned = base.takesUnsigned() ? 1 : 0;
    Val flip = k.create<kernel::IntrinsicOp>(k.ir().getI32Type(), "sign_flip", ValueRange(),
                                             k.ir().getI64IntegerAttr(isUnsigned));
    Val flips = broadcast(flip, lanes);
    Vals sums = addProducts(k, tile, accumulators, [&](const Index &offset) {
      Vals factors;
      for (const Pointer &row : tile.rows)
        factors.push_back(
            callIntrinsic("narrow_step", type, {base.loadFactors(row + offset), flips}, isUnsigned)
                .named("a"));
      return factors;
    });
    Vals zeros(tile.vectors, k.integer(0, type));
    Vals excess = k.branch(
        flip != 0,
        [&] { return addProducts(k, tile, zeros, [&](const Index &) { return Vals{flips}; }); },
        [&] { return zeros; });
    for (auto [number, sum] : llvm::enumerate(sums))
      sum = sum - excess[number % tile.vectors];
    return sums;
  }

  /// `sums` has the tile's vectors for each of the factors.
  Vals addProducts(KernelBuilder &k, const MicroTile &tile, const Vals &sums, Factors load) const {
    Shape extents;
    Shape strides;
    for (const DepthLoop &loop : tile.depth) {
      extents.push_back(loop.extent);
      strides.push_back(loop.stride);
    }
    extents.back() /= 2;
    strides.back() *= 2;
    auto addSteps = [&](const Indices &position, Vals partial) {
      Vals weights = loadWeights(k, tile, linearize(position, extents) * 2, partial.front().type());
      Vals factors = load(dot(position, strides));
      for (auto [number, sum] : llvm::enumerate(partial))
        sum = callIntrinsic("relaxed_dot", sum.type(),
                            {factors[number / tile.vectors], weights[number % tile.vectors], sum});
      return partial;
    };
    return k.loopNest("k", llvm::to_vector_of<Index>(extents), sums, addSteps);
  }

  /// Of `step` and the next. One load has a step of two vectors' columns.
  Vals loadWeights(KernelBuilder &k, const MicroTile &tile, const Index &step, Type type) const {
    auto bytes = VectorType::get({lanes, extension.depth}, k.ir().getI8Type());
    Vals weights;
    Vals steps;
    for (int64_t vector = 0; vector < tile.vectors; ++vector) {
      Pointer from = advanced(tile.panel, step * tile.panelWidth + vector * lanes);
      if (vector % 2 == 0)
        steps = {from.loadGroups(bytes), advanced(from, tile.panelWidth).loadGroups(bytes)};
      weights.push_back(callIntrinsic("zip_steps", type, steps, vector % 2).named("b"));
    }
    return weights;
  }

  const BroadcastMicrokernel &base;
  GemmInstruction extension;
};

} // namespace

std::unique_ptr<Microkernel> relaxedDotMicrokernel(const BroadcastMicrokernel &base,
                                                   const GemmInstruction &extension) {
  return std::make_unique<RelaxedDotMicrokernel>(base, extension);
}

} // namespace castnn::cpu

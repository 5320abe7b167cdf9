#include "compiler/generate/WinogradGuard.h"

#include "compiler/emit/Views.h"
#include "compiler/generate/PanelLayout.h"
#include "compiler/select/Shapes.h"
#include "compiler/support/IndexLists.h"

#include <cfloat>
#include <map>

using namespace mlir;

namespace castnn {

/// The mean square of a patch may be this many times that of a window. An output's error is then
/// up to 32 times what an even patch gives it.
constexpr double mostContrast = 1024;

HostTensor WinogradGuard::channelWeights(graph::ConvOp conv, int64_t lanes) {
  ConvShape shape = convShapeOf(conv);
  Shape sizes = {shape.outputChannels, shape.taps(), shape.inputChannels};
  Indices at = domainIndices(sizes);
  Indices inFilter = joined(joined(at[0], delinearize(at[1], shape.windowSizes())), at[2]);
  MatrixOffsets offsets(rootOffset(conv.getFilter(), inFilter), sizes);
  HostTensor filter =
      constantData(graph::rootOf(conv.getFilter()).getDefiningOp<graph::ConstantOp>());
  ArrayRef<float> elements = filter.values<float>();
  std::vector<double> energies(roundUp(shape.inputChannels, lanes));
  for (int64_t output : offsets.batches)
    for (int64_t tap : offsets.rows)
      for (auto [energy, channel] : llvm::zip(energies, offsets.columns)) {
        double weight = elements[output + tap + channel];
        energy += weight * weight;
      }
  // An infinite weight leaves a NaN here, so every patch counts as uneven.
  double maxEnergy = std::max(*llvm::max_element(energies), DBL_MIN);
  for (double &energy : energies)
    energy /= maxEnergy;
  return HostTensor::ofFloats(filter.type().clone(std::ssize(energies)), energies);
}

Val WinogradGuard::isSwamped(Val window, Val patch, double pixelsPerTap) {
  // Neither comparison holds for NaN.
  return ~((patch <= window * (mostContrast * pixelsPerTap)) & (patch <= double{FLT_MAX}));
}

Val WinogradGuard::isUneven(KernelBuilder &b, const Index &firstRow, const Index &firstColumn,
                            function_ref<Val(const Index &, const Index &)> energyAt) const {
  int64_t side = variant.points();
  Val zero = b.floating(0, b.f32());
  Val patch = zero;
  // The sums over `window` neighbours along each row.
  SmallVector<Vals> runs;
  for (int64_t row = 0; row < side; ++row) {
    Vals pixels;
    for (int64_t column = 0; column < side; ++column) {
      Index y = firstRow + (row - shape.dims[0].pad);
      Index x = firstColumn + (column - shape.dims[1].pad);
      pixels.push_back(b.branch(
          b.inRange(y, b.size(shape.dims[0].inputSize())) &
              b.inRange(x, b.size(shape.dims[1].inputSize())),
          [&] { return Vals{energyAt(y, x)}; }, [&] { return Vals{zero}; })[0]);
      patch = patch + pixels.back();
    }
    Vals &sums = runs.emplace_back(ArrayRef(pixels).take_front(variant.tile));
    for (int64_t column = 0; column < variant.tile; ++column)
      for (int64_t tap = 1; tap < variant.window; ++tap)
        sums[column] = sums[column] + pixels[column + tap];
  }
  Val least = patch;
  for (int64_t row = 0; row < variant.tile; ++row)
    for (int64_t column = 0; column < variant.tile; ++column) {
      Val window = runs[row][column];
      for (int64_t tap = 1; tap < variant.window; ++tap)
        window = window + runs[row + tap][column];
      Val exists = b.less(firstRow + row, b.size(shape.dims[0].outputSize())) &
                   b.less(firstColumn + column, b.size(shape.dims[1].outputSize()));
      least = select(exists & (window < least), window, least);
    }
  return isSwamped(least, patch, std::pow(double(side) / double(variant.window), 2));
}

Vals WinogradGuard::recoverTaps(function_ref<Val(int64_t)> transformedAt) const {
  Matrix inverse = filterInverse(variant);
  int64_t side = variant.points();
  std::map<int64_t, Val> loaded;
  Vals taps;
  for (const std::vector<double> &down : inverse) {
    for (const std::vector<double> &across : inverse) {
      Val tap;
      Val magnitude;
      for (int64_t point = 0; point < side * side; ++point) {
        double factor = down[point / side] * across[point % side];
        if (factor == 0)
          continue;
        Val &value = loaded[point];
        value = value ? value : transformedAt(point);
        Val term = value * factor;
        tap = tap ? tap + term : term;
        magnitude = magnitude ? magnitude + abs(term) : abs(term);
      }
      // A tap that is zero may come out this large, since its terms are rounded.
      taps.push_back(select(abs(tap) <= magnitude * double{FLT_EPSILON * 1.5}, tap.like(0), tap));
    }
  }
  return taps;
}

} // namespace castnn

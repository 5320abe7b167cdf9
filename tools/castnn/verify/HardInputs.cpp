// Paints regions and no-data pixels into tensors whose layout is not known.
#include "tools/castnn/verify/HardInputs.h"

#include "tools/castnn/execute/Elements.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>
#include <random>

namespace castnn::cli {
namespace {

constexpr double offset = 1000;
constexpr double noDataValues[] = {NAN, INFINITY, -1e9, 1e37};
/// A shorter axis is taken for a batch or for colours, and each region spans it.
constexpr int64_t leastCutSize = 4;

class Canvas {
public:
  Canvas(const onnx::TensorData &tensor, uint64_t seed)
      : dtype(tensor.dtype), shape(tensor.shape), values(product(shape)), random(seed) {
    for (auto [position, value] : llvm::enumerate(values))
      value = elementValue(tensor, static_cast<int64_t>(position));
  }

  int64_t below(int64_t end) { return static_cast<int64_t>(random() % end); }

  /// One that no short binary fraction holds, unless the elements are uint8.
  double level() { return static_cast<double>(1 + below(255)) / (isFloat(dtype) ? 85.1 : 1); }

  void change(llvm::function_ref<double(double)> function) {
    for (double &value : values)
      value = function(value);
  }

  /// Paints a region of `level` and one of zeros across each axis, and then across each pair of
  /// neighbouring axes. Wherever an image has its channels, some regions span them all.
  void paintRegions(llvm::function_ref<double()> level) {
    llvm::SmallVector<size_t> axes;
    for (auto [axis, size] : llvm::enumerate(shape))
      if (size >= leastCutSize)
        axes.push_back(axis);
    for (size_t count : {1, 2})
      for (size_t first = 0; first + count <= axes.size(); ++first)
        for (double value : {level(), 0.0})
          paint(llvm::ArrayRef(axes).slice(first, count), value);
  }

  void scatter(llvm::function_ref<double(double)> fill) {
    for (double value : noDataValues)
      if (!values.empty())
        values[below(std::ssize(values))] = fill(value);
  }

  onnx::TensorData tensor() const {
    std::string bytes;
    for (double value : values)
      onnx::appendBits(bytes, dtype, bitsOfValue(dtype, value));
    return {dtype, shape, onnx::Bytes::own(std::move(bytes))};
  }

private:
  void paint(llvm::ArrayRef<size_t> axes, double value) {
    const Shape strides = denseStrides(shape);
    Shape begins(shape.size(), 0), ends = shape;
    for (size_t axis : axes) {
      const int64_t length = ceilDiv(shape[axis], 3);
      begins[axis] = below(shape[axis] - length + 1);
      ends[axis] = begins[axis] + length;
    }
    for (int64_t position = 0; position < std::ssize(values); ++position)
      if (llvm::all_of(axes, [&](size_t axis) {
            const int64_t index = position / strides[axis] % shape[axis];
            return begins[axis] <= index && index < ends[axis];
          }))
        values[position] = value;
  }

  onnx::DType dtype;
  Shape shape;
  std::vector<double> values;
  std::mt19937_64 random;
};

} // namespace

llvm::StringRef nameOf(InputKind kind) {
  switch (kind) {
  case InputKind::FlatRegions: return "flat regions";
  case InputKind::Masks: return "masks";
  case InputKind::WholeNumbers: return "whole numbers";
  case InputKind::Offsets: return "large offsets";
  case InputKind::NoData: return "no-data pixels";
  }
  llvm_unreachable("unknown kind of input");
}

bool suits(InputKind kind, onnx::DType dtype) {
  if (dtype == onnx::DType::UInt8)
    return kind == InputKind::FlatRegions || kind == InputKind::Masks;
  return onnx::isFloat(dtype) && onnx::bitsOf(dtype) > 8;
}

onnx::TensorData hardTensor(InputKind kind, const onnx::TensorData &normal, uint64_t seed) {
  Canvas canvas(normal, seed);
  switch (kind) {
  case InputKind::FlatRegions:
    canvas.change([background = canvas.level()](double) { return background; });
    canvas.paintRegions([&] { return canvas.level(); });
    break;
  case InputKind::Masks:
    canvas.change([&](double) { return static_cast<double>(canvas.below(2)); });
    canvas.paintRegions([] { return 1.0; });
    break;
  case InputKind::WholeNumbers:
    canvas.change([&](double) { return static_cast<double>(canvas.below(10)); });
    break;
  case InputKind::Offsets: canvas.change([](double value) { return value + offset; }); break;
  case InputKind::NoData: canvas.scatter([](double value) { return value; }); break;
  }
  return canvas.tensor();
}

onnx::TensorData tracedNoData(const onnx::TensorData &normal, uint64_t seed) {
  Canvas canvas(normal, seed);
  canvas.scatter([](double) { return NAN; });
  return canvas.tensor();
}

} // namespace castnn::cli

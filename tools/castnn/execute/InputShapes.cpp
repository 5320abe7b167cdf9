// Checks shapes against a variant's ranges, and fills in those that are not given.
#include "tools/castnn/execute/InputShapes.h"

#include "compiler/import/onnx/ImportOptions.h"
#include "compiler/support/ShellWord.h"
#include "targets/bundle/Bundle.h"

namespace castnn::cli {

using SymbolSizes = std::map<unsigned, int64_t>;

/// For each symbol, the first size that `given` has for it within its range.
static SymbolSizes sizesOfSymbols(const Variant &variant, const InputShapes &given) {
  SymbolSizes sizes;
  for (const TensorInfo &input : variant.inputs)
    if (const auto shape = given.find(input.name); shape != given.end())
      for (auto [declared, size] : llvm::zip(input.sizes, shape->second))
        if (declared.asSymbol() && declared.symbolRange().contains(size))
          sizes.emplace(declared.asSymbol()->symbol, size);
  return sizes;
}

static Shape shapeAt(const TensorInfo &input, SymbolSizes &sizes, SizeChooser choose) {
  Shape shape(input.shape.begin(), input.shape.end());
  for (auto [declared, size] : llvm::zip(input.sizes, shape)) {
    if (!declared.asSymbol())
      continue;
    const unsigned symbol = declared.asSymbol()->symbol;
    if (!sizes.contains(symbol))
      sizes[symbol] = choose(symbol, declared.symbolRange());
    size = sizes[symbol];
  }
  return shape;
}

int64_t typicalSize(unsigned symbol, SizeRange range) {
  return SizeExpr::symbol(symbol, range).typical();
}

bool admits(const TensorInfo &input, llvm::ArrayRef<int64_t> shape) {
  return llvm::equal(rangesOf(input), shape, std::mem_fn(&SizeRange::contains));
}

InputShapes completeShapes(const Variant &variant, const InputShapes &given, SizeChooser choose) {
  SymbolSizes sizes = sizesOfSymbols(variant, given);
  InputShapes shapes = given;
  for (const TensorInfo &input : variant.inputs)
    shapes.emplace(input.name, shapeAt(input, sizes, choose));
  return shapes;
}

bool admits(const Variant &variant, const InputShapes &given) {
  SymbolSizes sizes = sizesOfSymbols(variant, given);
  return llvm::all_of(variant.inputs, [&](const TensorInfo &input) {
    const auto shape = given.find(input.name);
    return shape == given.end() || shape->second == shapeAt(input, sizes, typicalSize);
  });
}

std::string describeRanges(const TensorInfo &input) {
  const llvm::SmallVector<SizeRange> ranges = rangesOf(input);
  return onnx::nameOf(onnx::dtypeNumbered(input.dtype)).str() + "[" +
         llvm::join(llvm::map_range(ranges, std::mem_fn(&SizeRange::str)), ", ") + "]";
}

std::string describeShape(const std::string &name, llvm::ArrayRef<int64_t> shape) {
  return shellWord(name + "=" + shapeOption(ShapeRange(shape.begin(), shape.end())));
}

llvm::json::Value shapesToJson(const InputShapes &shapes) {
  llvm::json::Object entries;
  for (const auto &[name, shape] : shapes)
    entries[name] = llvm::json::Array(shape);
  return entries;
}

} // namespace castnn::cli

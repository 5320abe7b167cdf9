// Whatever numbers a model holds, the importer gives valid IR or an error.
#include "compiler/import/Import.h"

#include "mlir/IR/Verifier.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileUtilities.h"

#include <fstream>
#include <gtest/gtest.h>

namespace castnn {
namespace {

/// Each is a valid model, less its opset.
constexpr llvm::StringLiteral models[] = {
    R"(g (float[1, 4, 6, 5] x, float[4, 2, 3, 2] w, float[4] b) => (y, z, i) {
         c = Conv<group = 2, strides = [2, 1], dilations = [1, 2], pads = [1, 0, 1, 2]>(x, w, b)
         y = ConvTranspose<group = 2, strides = [2, 3], dilations = [2, 1], pads = [1, 0, 0, 1],
                           output_padding = [1, 0]>(x, w)
         p = AveragePool<kernel_shape = [2, 3], pads = [1, 1, 0, 1], ceil_mode = 1>(c)
         z, i = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(p) })",
    R"(g (float[2, 4, 6] x, int64[2] n) => (y)
         <int64[1] a = {5}, int64[1] b = {1}, int64[1] c = {2}, int64[1] d = {-2},
          int64[6] pads = {0, 1, 1, 1, 0, 0}, int64[3] r = {1, 2, 1}, int64[2] s = {0, -1}> {
         e = Slice(x, a, b, c, d)  f = Pad<mode = "reflect">(e, pads)  t = Tile(f, r)
         u = Transpose<perm = [2, 0, 1]>(t)  v = Reshape(u, s)  w = Gather<axis = 1>(v, n)
         y = Softmax<axis = 0>(w) })",
    R"(g (float[1, 5, 4] boxes, float[1, 2, 5] scores) => (y, z, u)
         <int64[1] k = {3}, int64[2] s = {-1, 1}> {
         kept = NonMaxSuppression(boxes, scores, k)  flat = Reshape(kept, s)
         y, z = TopK<axis = 0>(flat, k)  n = NonZero(scores)  u = Unique<axis = 1>(n) })",
    R"(g (float[3, 2, 4] x, float[1, 6, 4] w, float[1, 6, 2] r) => (y, z) <int64 n = {3}> {
         all, h = GRU<hidden_size = 2>(x, w, r)
         y, z = Loop(n, , h) <body = b (i, go, v) => (go, next, row) {
           next = MatMul(v, v)  row = Gather<axis = 0>(all, i) }> })",
};

TEST(HostileModel, EachNumberMayBeAnyOther) {
  llvm::SmallString<128> path;
  ASSERT_FALSE(llvm::sys::fs::createTemporaryFile("hostile", "onnxtxt", path));
  llvm::FileRemover remover(path);
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  std::string messages;
  context.getDiagEngine().registerHandler([&](mlir::Diagnostic &note) { messages += note.str(); });
  auto imports = [&](const std::string &text) {
    std::ofstream(path.c_str()) << "<opset_import: [\"\" : 19]>" << text;
    messages.clear();
    mlir::OwningOpRef<mlir::ModuleOp> module = importModel(path, {}, context);
    EXPECT_TRUE(module ? succeeded(verify(*module)) : !messages.empty()) << messages << text;
    return static_cast<bool>(module);
  };

  for (llvm::StringRef model : models) {
    EXPECT_TRUE(imports(model.str())) << messages;
    for (size_t at = 1; at < model.size(); ++at) {
      if (!llvm::isDigit(model[at]) || llvm::isAlnum(model[at - 1]))
        continue;
      for (const char *number : {"0", "1", "7", "-1", "65537", "2147483647", "9223372036854775807",
                                 "-9223372036854775808"})
        imports(model.str().replace(at, 1, number));
    }
  }
}

} // namespace
} // namespace castnn

// Matrix multiplication and triangular matrices.
#include "compiler/import/Operator.h"

namespace castnn::onnx {
namespace {

Expected<Results> matMul(Node &node) { return node.matmul(node.input(0), node.input(1)); }

Val scaled(Val x, double factor, DType dtype) {
  if (factor == 1)
    return x;
  return x.isFloat() ? x * factor : castElement(castElement(x, DType::Double) * factor, dtype);
}

Expected<Results> gemm(Node &node) {
  auto operand = [&](size_t index, StringRef role, StringRef transposes) -> Expected<Tensor> {
    TRY(expectRank(node.input(index), role, 2));
    return node.flag(transposes) ? node.transpose(node.input(index), {1, 0}) : node.input(index);
  };
  Tensor lhs = TRY(operand(0, "A", "transA"));
  Tensor rhs = TRY(operand(1, "B", "transB"));
  double alpha = node.real("alpha", 1);
  double beta = node.real("beta", 1);
  Tensor addend;
  if (node.input(2) && beta != 0)
    addend = TRY(node.broadcastTo(node.input(2), {lhs.sizes()[0], rhs.sizes()[1]}));
  return node.matmul(lhs, rhs, [&](ElementBuilder &b, Val sum) {
    sum = scaled(sum, alpha, lhs.dtype);
    return addend ? sum + scaled(addend.read(b), beta, lhs.dtype) : sum;
  });
}

Expected<Results> trilu(Node &node) {
  Tensor x = node.input(0);
  TRY(expectRankAtLeast(x, "the input", 2));
  Tensor offset = node.input(1) ? TRY(node.scalar(1)) : node.fill(DType::Int64, {}, 0);
  return node.map(x.dtype, x.sizes(), [&](ElementBuilder &b) {
    Val diagonal = toInt64(b, b.index(x.rank() - 1) - b.index(x.rank() - 2));
    Val edge = castElement(offset.read(b), DType::Int64);
    Val element = x.read(b);
    Val keeps = node.flag("upper", true) ? diagonal >= edge : diagonal <= edge;
    return select(keeps, element, element.like(0));
  });
}

constexpr Operator operators[] = {
    {"Gemm", 1, "NN|N", "alpha beta broadcast transA transB", gemm},
    {"MatMul", 1, "NN", "", matMul},
    {"Trilu", 14, "T|i", "upper", trilu},
};

} // namespace

ArrayRef<Operator> matrixOperators() { return operators; }

} // namespace castnn::onnx

#include "compiler/import/operators/Phase.h"

#include "compiler/emit/AffineIndex.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn::onnx {

constexpr StringLiteral spectrumMark = "spectrum";

Tensor markedAsSpectrum(const Tensor &x) {
  Value root = rootOf(x.value);
  MLIRContext *context = root.getContext();
  root.setLoc(FusedLoc::get(context, root.getLoc(), StringAttr::get(context, spectrumMark)));
  return x;
}

/// Goes through views, and through maps that only move elements.
static bool isPartOfSpectrum(Value tensor) {
  Value root = rootOf(tensor);
  if (auto mark = dyn_cast<FusedLocWith<StringAttr>>(root.getLoc()))
    return mark.getMetadata() == spectrumMark;
  auto map = root.getDefiningOp<MapOp>();
  Operation *source = map ? yieldedBy(map.getBody())[0].getDefiningOp() : nullptr;
  return isa_and_nonnull<ReadOp, GatherOp>(source) && isPartOfSpectrum(source->getOperand(0));
}

Tensor phaseOf(TensorBuilder &builder, const Tensor &x) {
  auto map = x.value.getDefiningOp<MapOp>();
  auto quotient = map ? yieldedBy(map.getBody())[0].getDefiningOp<arith::DivFOp>() : nullptr;
  auto imaginary = quotient ? quotient.getLhs().getDefiningOp<ReadOp>() : nullptr;
  auto real = quotient ? quotient.getRhs().getDefiningOp<ReadOp>() : nullptr;
  if (!imaginary || !real || !isPartOfSpectrum(imaginary.getTensor()) ||
      !isPartOfSpectrum(real.getTensor()))
    return {};
  return builder.map(x.dtype, x.sizes(), [&](ElementBuilder &b) {
    auto isZero = [&](ReadOp part) {
      return b.read(part.getTensor(), applyMap(part.getMap(), b.indices())) == 0;
    };
    Val isEmpty = isZero(imaginary);
    isEmpty = isEmpty & isZero(real);
    Val angle = mathOp("atan", x.read(b));
    return select(isEmpty, angle.like(0), angle);
  });
}

} // namespace castnn::onnx

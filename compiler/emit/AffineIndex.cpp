// Converts between affine expressions and `Index`.
#include "compiler/emit/AffineIndex.h"

using namespace mlir;

namespace castnn {

static Index applyExpr(AffineExpr expr, ArrayRef<Index> indices) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return indices[dim.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Index lhs = applyExpr(binary.getLHS(), indices);
  Index rhs = applyExpr(binary.getRHS(), indices);
  switch (expr.getKind()) {
  case AffineExprKind::Add: return lhs + rhs;
  case AffineExprKind::Mul: return rhs.asConstant() ? lhs * rhs.constant() : rhs * lhs.constant();
  case AffineExprKind::Mod: return lhs % rhs.constant();
  case AffineExprKind::FloorDiv: return lhs / rhs.constant();
  default: return (lhs + (rhs.constant() - 1)) / rhs.constant();
  }
}

Indices applyMap(AffineMap map, ArrayRef<Index> indices) {
  Indices results;
  for (AffineExpr expr : map.getResults())
    results.push_back(applyExpr(expr, indices));
  return results;
}

static AffineExpr toExpr(MLIRContext *context, const Index &index) {
  AffineExpr sum = getAffineConstantExpr(0, context);
  for (const auto &[coefficient, atom] : index.terms()) {
    AffineExpr term = getAffineDimExpr(atom->id, context);
    if (atom->kind == Index::Atom::Kind::Quotient)
      term = toExpr(context, atom->dividend).floorDiv(atom->divisor);
    else if (atom->kind == Index::Atom::Kind::Remainder)
      term = toExpr(context, atom->dividend) % atom->divisor;
    sum = sum + term * coefficient;
  }
  return sum + index.constant();
}

AffineMap toMap(MLIRContext *context, unsigned rank, ArrayRef<Index> results) {
  SmallVector<AffineExpr> exprs;
  for (const Index &result : results)
    exprs.push_back(toExpr(context, result));
  return AffineMap::get(rank, 0, exprs, context);
}

} // namespace castnn

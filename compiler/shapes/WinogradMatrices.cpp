#include "compiler/shapes/WinogradMatrices.h"

#include <cassert>
#include <cmath>

namespace castnn {

/// Points close to 1 in size keep the transforms well conditioned, and these are exact in binary.
static std::vector<double> finitePoints(int64_t count) {
  assert((count == 4 || count == 6 || count == 8) && "no points are chosen for this size");
  if (count == 4)
    return {0, 1, -1};
  if (count == 6)
    return {0, 0.625, -0.625, 1.5, -1.5};
  return {0, 0.5, -0.5, 1, -1, 2, -2};
}

/// The coefficients, lowest first, of the product of `x - root` over all roots but `skipped`.
static std::vector<double> polynomialWithRoots(const std::vector<double> &roots, size_t skipped) {
  std::vector<double> coefficients(roots.size() + 1);
  coefficients[0] = 1;
  for (size_t root = 0; root < roots.size(); ++root) {
    if (root == skipped)
      continue;
    for (size_t power = roots.size(); power > 0; --power)
      coefficients[power] = coefficients[power - 1] - roots[root] * coefficients[power];
    coefficients[0] *= -roots[root];
  }
  return coefficients;
}

// Toom-Cook multiplication, transposed: `filter` and `output` evaluate at the points, and `input`
// is Lagrange's interpolation, whose divisors are moved into `filter`.
WinogradVariant winogradVariantOf(Algorithm algorithm) {
  switch (algorithm) {
  case Algorithm::WinogradF2x3: return {2, 3};
  case Algorithm::WinogradF4x3: return {4, 3};
  case Algorithm::WinogradF6x3: return {6, 3};
  case Algorithm::WinogradF2x5: return {2, 5};
  case Algorithm::WinogradF4x5: return {4, 5};
  default: llvm_unreachable("not one of Winograd's algorithms");
  }
}

WinogradMatrices winogradMatrices(WinogradVariant variant) {
  std::vector<double> points = finitePoints(variant.points());
  size_t infinity = points.size();
  WinogradMatrices matrices;
  matrices.filter.assign(infinity + 1, std::vector<double>(variant.window));
  matrices.output.assign(variant.tile, std::vector<double>(infinity + 1));
  for (size_t point = 0; point <= infinity; ++point)
    matrices.input.push_back(polynomialWithRoots(points, point));
  for (size_t point = 0; point < infinity; ++point) {
    double divisor = 1;
    for (size_t other = 0; other < infinity; ++other)
      divisor *= other == point ? 1 : points[point] - points[other];
    for (int64_t power = 0; power < variant.window; ++power)
      matrices.filter[point][power] = std::pow(points[point], power) / divisor;
    for (int64_t power = 0; power < variant.tile; ++power)
      matrices.output[power][point] = std::pow(points[point], power);
  }
  matrices.filter.back().back() = 1;
  matrices.output.back().back() = 1;
  return matrices;
}

// The points zero and infinity are the first and the last tap. The difference of a pair `p, -p`
// holds the odd taps, and their sum the even ones.
Matrix filterInverse(WinogradVariant variant) {
  Matrix filter = winogradMatrices(variant).filter;
  auto count = static_cast<size_t>(variant.points());
  Matrix inverse(variant.window, std::vector<double>(count));
  inverse.front().front() = 1 / filter.front().front();
  inverse.back().back() = 1;
  auto takeDifference = [&](size_t tap, size_t pair, double factor) {
    inverse[tap][pair] = factor / 2;
    inverse[tap][pair + 1] = -factor / 2;
  };
  if (variant.window == 3) {
    takeDifference(1, 1, 1 / filter[1][1]);
    return inverse;
  }
  assert(variant.window == 5 && "no inverse is worked out for this size");
  const std::vector<double> &p = filter[1], &q = filter[count - 3];
  double determinant = p[1] * q[3] - p[3] * q[1];
  takeDifference(1, 1, q[3] / determinant);
  takeDifference(1, count - 3, -p[3] / determinant);
  takeDifference(3, 1, -q[1] / determinant);
  takeDifference(3, count - 3, p[1] / determinant);
  inverse[2][1] = inverse[2][2] = 1 / (2 * p[2]);
  inverse[2].front() = -p[0] / p[2] * inverse.front().front();
  inverse[2].back() = -p[4] / p[2];
  return inverse;
}

} // namespace castnn

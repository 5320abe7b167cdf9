// How Winograd's algorithm covers a window of any rank, length and dilation.
#pragma once

#include "compiler/shapes/ConvShape.h"
#include "compiler/shapes/WinogradMatrices.h"

namespace castnn {

/// One spatial dimension. Its window is cut into *pieces* of `taps` taps, whose products add up in
/// the depth of the GEMMs. A patch gives `tile` outputs, which lie one dilation apart, as its
/// inputs do. An axis that is not transformed has a tile of 1, and a piece for each tap.
struct WinogradAxis {
  WindowDim dim;
  int64_t tile = 1;
  int64_t taps = 1;
  /// Whether it does without the variant's last output, and so without the point at infinity.
  bool isTrimmed = false;

  bool isTransformed() const { return taps > 1; }
  int64_t points() const { return tile + taps - 1; }
  int64_t pieces() const { return ceilDiv(dim.window, taps); }
  /// The inputs that all the pieces of a patch read.
  int64_t lines() const { return tile - 1 + pieces() * taps; }
  /// So many patches interleave their outputs.
  int64_t phases() const { return isTransformed() ? dim.dilation : 1; }

  Box patches() const;
  WinogradMatrices matrices() const;
};

/// Transforms the last two dimensions that suit the variant, or the only one, or none.
class WinogradAxes {
public:
  WinogradAxes(const ConvShape &shape, WinogradVariant variant);

  llvm::ArrayRef<WinogradAxis> all() const { return axes; }
  /// One of the sizes of each axis.
  template <typename Member>
  Shape sizes(Member member) const {
    return Shape(llvm::map_range(axes, std::mem_fn(member)));
  }
  int64_t points() const { return product(sizes(&WinogradAxis::points)); }
  int64_t pieces() const { return product(sizes(&WinogradAxis::pieces)); }

  /// The rows and the columns of the grid of points. With one transformed axis it has one row.
  WinogradAxis down() const { return transformed(1); }
  WinogradAxis across() const { return transformed(0); }

private:
  WinogradAxis transformed(int64_t fromEnd) const;

  llvm::SmallVector<WinogradAxis, 3> axes;
};

} // namespace castnn

#include "compiler/generate/PanelLayout.h"

#include "llvm/ADT/STLExtras.h"

#include <array>

namespace castnn {

MatrixOffsets::MatrixOffsets(const Index &offset, llvm::ArrayRef<int64_t> sizes) {
  int64_t origin = offset.evaluate({0, 0, 0});
  for (auto [dim, offsets] : llvm::enumerate(std::array{&batches, &rows, &columns}))
    for (std::array<int64_t, 3> at = {}; at[dim] < sizes[dim]; ++at[dim])
      offsets->push_back(offset.evaluate(at) - (dim == 0 ? 0 : origin));
}

} // namespace castnn

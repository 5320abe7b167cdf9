#include "targets/cpu/generate/conv/LinePrefetch.h"

#include "targets/cpu/generate/Loops.h"

using namespace mlir;

namespace castnn::cpu {

void UpcomingLine::prefetch(KernelBuilder &k, const Index &part, int64_t parts) const {
  ArrayRef<int64_t> shape = graph::shapeOf(input);
  Shape strides = stridesOf(input);
  int64_t planes = strides[2] == 1 ? shape[3] : 1;
  int64_t pitch = shape[2] * shape[3] / planes;
  if (strides[1] != pitch || down.stride > down.span(1))
    return;
  int64_t cacheLine = elementsPerCacheLine(graph::typeOf(input).getElementType());
  int64_t runs = widthVaries ? down.stride : 1;
  int64_t share = ceilDiv(down.stride / runs * pitch, parts);
  Index firstNew = line * down.stride + (down.span(1) - down.stride - down.pad);
  Pointer start = k.at(input, {image, 0, 0, 0}) + (firstNew * pitch + part * share);
  k.loop({"plane", 0, planes}, [&](const Index &plane) {
    k.loop({"run", 0, runs}, [&](const Index &run) {
      k.loop({"ahead", 0, share, cacheLine}, [&](const Index &offset) {
        (start + (plane * strides[3] + run * pitch + offset)).prefetch();
      });
    });
  });
}

} // namespace castnn::cpu

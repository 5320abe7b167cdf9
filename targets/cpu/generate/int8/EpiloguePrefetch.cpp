#include "targets/cpu/generate/int8/EpiloguePrefetch.h"

#include "compiler/emit/AffineIndex.h"
#include "compiler/rewrite/Graph.h"

using namespace mlir;

namespace castnn::cpu {

static auto largeReadsOf(graph::ProducerOp op) {
  return llvm::make_filter_range(
      op.getElementRegion().getOps<graph::ReadOp>(), [op](graph::ReadOp read) {
        return !read.getPadding() &&
               elementCount(graph::rootOf(read.getTensor())) >= elementCount(op->getResult(0));
      });
}

bool readsLargeTensor(graph::ProducerOp op) { return !largeReadsOf(op).empty(); }

void prefetchEpilogue(KernelBuilder &k, graph::ProducerOp op, ArrayRef<Index> indices) {
  k.at(op->getResult(0), indices).prefetch();
  for (graph::ReadOp read : largeReadsOf(op))
    k.at(read.getTensor(), applyMap(read.getMap(), indices)).prefetch();
}

} // namespace castnn::cpu

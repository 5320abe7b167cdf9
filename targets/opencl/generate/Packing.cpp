// Gathers constant matrices block by block, which keeps a transposing copy within the cache.
#include "targets/opencl/generate/Packing.h"

#include "compiler/generate/PanelLayout.h"
#include "compiler/memory/Placement.h"
#include "compiler/support/Counts.h"
#include "dialects/kernel/DerivedWeights.h"
#include "targets/opencl/schedule/DeviceProfile.h"

using namespace mlir;

namespace castnn::opencl {

template <typename T>
static void copyMatrix(const T *from, ArrayRef<int64_t> terms, ArrayRef<int64_t> columns, T *to,
                       size_t rowLength) {
  constexpr size_t block = 32;
  for (size_t firstColumn = 0; firstColumn < columns.size(); firstColumn += block) {
    const size_t end = std::min(firstColumn + block, columns.size());
    for (size_t term = 0; term < terms.size(); ++term)
      for (size_t column = firstColumn; column < end; ++column)
        to[term * rowLength + column] = from[terms[term] + columns[column]];
  }
}

HostTensor pack(const ConstantMatrices &matrices) {
  const Shape sizes = {matrices.batch, matrices.depth, matrices.columns};
  const Indices at = domainIndices(sizes);
  const ElementAddress address = addressOf(matrices.tensor, matrices.indices(at[0], at[1], at[2]));
  const MatrixOffsets offsets(address.offset, sizes);

  const HostTensor source = constantData(address.constant);
  const int64_t rowLength = roundUp(matrices.columns, vectorLanes);
  HostTensor packed = HostTensor::zeros(
      RankedTensorType::get({matrices.batch, matrices.depth, rowLength}, source.elementType()));
  auto copyAll = [&]<typename T>(T) {
    for (int64_t batch = 0; batch < matrices.batch; ++batch)
      copyMatrix(source.values<T>().data() + offsets.batches[batch], offsets.rows, offsets.columns,
                 packed.mutableValues<T>().data() + batch * matrices.depth * rowLength, rowLength);
  };
  switch (graph::elementBytes(source.elementType())) {
  case 1: copyAll(uint8_t{}); break;
  case 2: copyAll(uint16_t{}); break;
  case 4: copyAll(uint32_t{}); break;
  default: copyAll(uint64_t{}); break;
  }
  return packed;
}

Weights::Weights(PlanBuilder &plan, const HostTensor &packed) : layout(packed.shape()) {
  graph::ConstantOp constant = createConstant(plan.steps(), plan.steps().getUnknownLoc(), packed);
  pointer = planPointer(plan.steps(), constant);
  constant.erase();
}

Weights Weights::derived(ArrayRef<int64_t> shape) const {
  Operation *source = pointer.getDefiningOp();
  OpBuilder ir(source);
  Operation *copy = ir.clone(*source);
  copy->setAttr(kernel::derivedBytesAttrName, ir.getI64IntegerAttr(product(shape) * floatBytes));
  Weights result;
  result.pointer = copy->getResult(0);
  result.layout = Shape(shape);
  return result;
}

} // namespace castnn::opencl

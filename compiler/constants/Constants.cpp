// Converts tensors in memory to and from constants.
#include "compiler/constants/CompressedData.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// The most elements of a constant that IR dumps show.
constexpr int64_t denseLimit = 64;

HostTensor constantData(ElementsAttr value) {
  if (auto compressed = dyn_cast<CompressedAttr>(value))
    return CompressedData::of(compressed).widened();
  auto type = cast<RankedTensorType>(value.getType());
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value)) {
    ArrayRef<char> bytes = resource.getData();
    // Going on would give a bundle with wrong weights.
    if (resource.getRawHandle().getBlob() && bytes.empty() && tensorBytes(type) > 0)
      llvm::report_fatal_error("a weight was read after its last owner was gone");
    // IR that was printed without its blobs has none; passes can still run on it.
    if (std::ssize(bytes) != tensorBytes(type))
      return HostTensor::zeros(type);
    return {type, bytes.data(), ownerOf(resource)};
  }
  auto dense = cast<DenseElementsAttr>(value);
  HostTensor tensor = HostTensor::zeros(type);
  MutableArrayRef<char> bytes = tensor.mutableValues();
  if (type.getElementType().isInteger(1)) {
    llvm::copy(dense.getValues<bool>(), bytes.begin());
    return tensor;
  }
  // A splat holds its one element.
  for (size_t at = 0; at < bytes.size(); at += dense.getRawData().size())
    llvm::copy(dense.getRawData(), bytes.begin() + at);
  return tensor;
}

ElementsAttr toAttribute(const HostTensor &tensor, BlobLease &lease) {
  if (tensor.size() <= denseLimit) {
    if (tensor.elementType().isInteger(1))
      return DenseElementsAttr::get(tensor.type(), tensor.values<bool>());
    return DenseElementsAttr::getFromRawBuffer(tensor.type(), tensor.bytes());
  }
  HostTensor owned =
      tensor.isBorrowed() ? HostTensor::copyOf(tensor.type(), tensor.bytes().data()) : tensor;
  return internBlob(tensor.type(), owned.bytes(), std::make_shared<HostTensor>(owned), lease);
}

ConstantOp createConstant(OpBuilder &ir, Location location, const HostTensor &tensor) {
  BlobLease lease;
  return ConstantOp::create(ir, location, tensor.type(), toAttribute(tensor, lease));
}

} // namespace castnn

// Converts tensors in memory to and from constants, and keeps the blobs of the large ones.
#include "compiler/evaluate/HostTensor.h"
#include "compiler/evaluate/NarrowData.h"

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

/// The most elements of a constant that IR dumps show.
constexpr int64_t denseLimit = 64;

HostTensor constantData(ElementsAttr value) {
  if (auto narrow = dyn_cast<NarrowAttr>(value))
    return NarrowData::of(narrow).widened();
  auto type = cast<RankedTensorType>(value.getType());
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value)) {
    ArrayRef<char> bytes = resource.getData();
    // IR that was printed without its blobs has none; passes can still run on it.
    if (std::ssize(bytes) != tensorBytes(type))
      return HostTensor::zeros(type);
    return {type, bytes.data(), nullptr};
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

static DialectResourceBlobManager &blobManager(MLIRContext *context) {
  return DenseResourceElementsHandle::getManagerInterface(context).getBlobManager();
}

static AsmResourceBlob toBlob(const HostTensor &tensor) {
  HostTensor owned =
      tensor.isBorrowed() ? HostTensor::copyOf(tensor.type(), tensor.bytes().data()) : tensor;
  return UnmanagedAsmResourceBlob::allocateWithAlign(
      owned.bytes(), elementBytes(tensor.elementType()),
      [owned](void *, size_t, size_t) mutable { owned = {}; });
}

/// Blobs are named by their contents, so that a weight which many layers or many variants pack
/// alike takes memory once.
static DenseResourceElementsHandle internBlob(const HostTensor &tensor) {
  MLIRContext *context = tensor.type().getContext();
  DialectResourceBlobManager &manager = blobManager(context);
  StringRef bytes = llvm::toStringRef(tensor.bytes());
  std::string name = llvm::formatv("weight{0}_{1:x-}", elementBytes(tensor.elementType()),
                                   llvm::xxh3_64bits(bytes));
  DialectResourceBlobManager::BlobEntry *entry = manager.lookup(name);
  // One that was released is empty.
  StringRef held = entry && entry->getBlob() ? llvm::toStringRef(entry->getBlob()->getData()) : "";
  if (entry && held.empty())
    entry->setBlob(toBlob(tensor));
  else if (held != bytes)
    entry = &manager.insert(name, toBlob(tensor));
  return {entry, context->getLoadedDialect<BuiltinDialect>()};
}

ElementsAttr toAttribute(const HostTensor &tensor) {
  if (tensor.size() <= denseLimit) {
    if (tensor.elementType().isInteger(1))
      return DenseElementsAttr::get(tensor.type(), tensor.values<bool>());
    return DenseElementsAttr::getFromRawBuffer(tensor.type(), tensor.bytes());
  }
  return DenseResourceElementsAttr::get(tensor.type(), internBlob(tensor));
}

ConstantOp createConstant(OpBuilder &ir, Location location, const HostTensor &tensor) {
  return ConstantOp::create(ir, location, tensor.type(), toAttribute(tensor));
}

/// The blobs that have not been released.
static llvm::StringSet<> heldBlobs(MLIRContext *context) {
  llvm::StringSet<> keys;
  blobManager(context).getBlobMap([&](const auto &blobs) {
    for (const auto &[key, entry] : blobs)
      if (entry.getBlob() && !entry.getBlob()->getData().empty())
        keys.insert(key);
  });
  return keys;
}

static void releaseBlobs(ArrayRef<Operation *> roots, llvm::StringSet<> kept) {
  for (Operation *root : roots)
    root->walk([&](ConstantOp constant) {
      constant.getValue().walk(
          [&](DenseResourceElementsAttr blob) { kept.insert(blob.getRawHandle().getKey()); });
    });
  MLIRContext *context = roots.front()->getContext();
  llvm::StringSet<> held = heldBlobs(context);
  for (StringRef key : held.keys())
    if (!kept.contains(key))
      blobManager(context).update(key, AsmResourceBlob());
}

void releaseUnusedBlobs(ArrayRef<Operation *> roots) {
  if (!roots.empty())
    releaseBlobs(roots, {});
}

NewBlobs::NewBlobs(Operation *model) : model(model), earlier(heldBlobs(model->getContext())) {}

void NewBlobs::releaseUnused() { releaseBlobs(model, earlier); }

} // namespace castnn

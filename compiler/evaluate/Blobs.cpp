// Names blobs by their contents, and finds the unused ones by walking the model.
#include "compiler/evaluate/Blobs.h"

#include "dialects/kernel/KernelOps.h"

#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {
namespace {

/// Lets passes find the scope through their context.
struct ScopeSlot : DialectInterface::Base<ScopeSlot> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ScopeSlot)
  explicit ScopeSlot(Dialect *dialect) : Base(dialect) {}

  BlobScope *innermost = nullptr;
};

} // namespace

static ScopeSlot *slotOf(MLIRContext *context) {
  return context->getLoadedDialect<BuiltinDialect>()->getRegisteredInterface<ScopeSlot>();
}

static BlobScope *innermostScope(MLIRContext *context) {
  ScopeSlot *slot = slotOf(context);
  return slot ? slot->innermost : nullptr;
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

DenseResourceElementsHandle internBlob(const HostTensor &tensor) {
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
  if (BlobScope *scope = innermostScope(context))
    scope->bytesSinceRelease += std::ssize(bytes);
  return {entry, context->getLoadedDialect<BuiltinDialect>()};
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

static llvm::StringSet<> blobsUsedBy(ModuleOp module) {
  llvm::StringSet<> keys;
  module.walk([&](Operation *op) {
    llvm::TypeSwitch<Operation *>(op).Case<ConstantOp, kernel::WeightsOp>([&](auto holder) {
      holder.getValue().walk(
          [&](DenseResourceElementsAttr blob) { keys.insert(blob.getRawHandle().getKey()); });
    });
  });
  return keys;
}

BlobScope::BlobScope(MLIRContext &context)
    : context(context), outer(innermostScope(&context)), earlier(heldBlobs(&context)) {
  if (!slotOf(&context))
    context.getLoadedDialect<BuiltinDialect>()->addInterface<ScopeSlot>();
  slotOf(&context)->innermost = this;
}

BlobScope::~BlobScope() { slotOf(&context)->innermost = outer; }

void BlobScope::releaseUnused(ModuleOp module) {
  llvm::StringSet<> used = blobsUsedBy(module);
  llvm::StringSet<> held = heldBlobs(&context);
  for (StringRef key : held.keys())
    if (!used.contains(key) && !earlier.contains(key))
      blobManager(&context).update(key, AsmResourceBlob());
  bytesSinceRelease = 0;
}

void BlobScope::releaseNowAndThen(Operation *model) {
  constexpr int64_t bytesBetweenReleases = 32 * 1024 * 1024;
  BlobScope *scope = innermostScope(model->getContext());
  if (scope && scope->bytesSinceRelease >= bytesBetweenReleases)
    scope->releaseUnused(model->getParentOfType<ModuleOp>());
}

} // namespace castnn

// A `.npy` or `.pb` file is refused, or gives a whole tensor that survives being saved.
#include "compiler/import/onnx/TensorFile.h"
#include "compiler/import/onnx/TensorLoader.h"
#include "test/fuzz/Fuzzer.h"

using namespace castnn::fuzz;
using namespace castnn::onnx;

static llvm::Expected<TensorData> decodeAndLoad(const Bytes &file) {
  static const std::string path = writeScratchFile("tensor.pb", "any side file will do");
  llvm::Expected<StoredTensor> stored = decodeTensor(file);
  if (!stored)
    return stored.takeError();
  return TensorLoader(path).load(*stored);
}

static void check(llvm::Expected<TensorData> tensor) {
  if (isRefusal(tensor))
    return;
  require(std::ssize(tensor->bytes.data) == cantFail(byteCount(tensor->dtype, tensor->shape)),
          "the data fills the shape");
  llvm::Expected<std::string> saved = encodeNpy(*tensor);
  if (isRefusal(saved))
    return;
  llvm::Expected<TensorData> again = parseNpy({*saved});
  require(!isRefusal(again) && again->dtype == tensor->dtype && again->shape == tensor->shape &&
              again->bytes.data == tensor->bytes.data,
          "a saved tensor reads the same");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const Bytes file{asText(data, size)};
  check(parseNpy(file));
  check(decodeAndLoad(file));
  return 0;
}

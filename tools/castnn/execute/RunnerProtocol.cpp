// Writes the runner's request and reads its reply: streams of int64 numbers and raw data.
#include "tools/castnn/execute/RunnerProtocol.h"

#include "compiler/import/onnx/Limits.h"
#include "compiler/support/Errors.h"
#include "runtime/castnn_api.h"
#include "tools/castnn/common/Files.h"

#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/EndianStream.h"

#include <cmath>

namespace castnn::cli {
namespace {

/// Reading past the end gives zeros, and `complete` then fails.
class ReplyReader {
public:
  explicit ReplyReader(const onnx::Bytes &file)
      : file(file), extractor(file.data, /*IsLittleEndian=*/true, sizeof(int64_t)) {}

  int64_t number() { return static_cast<int64_t>(extractor.getU64(cursor)); }
  double seconds() { return static_cast<double>(number()) * 1e-9; }
  onnx::Bytes bytes() { return file.part(extractor.getBytes(cursor, number())); }
  llvm::Error complete() { return cursor.takeError(); }

  onnx::TensorData tensor(onnx::DType dtype) {
    Shape shape(std::clamp<int64_t>(number(), 0, onnx::maxArgumentRank));
    for (int64_t &size : shape)
      size = number();
    onnx::Bytes data = bytes();
    if (dtype != onnx::DType::String)
      data.data = data.data.take_front(ceilDiv(product(shape) * onnx::bitsOf(dtype), 8));
    return {dtype, shape, data};
  }

  std::vector<TimedRun> runs() {
    std::vector<TimedRun> runs;
    for (double duration = seconds(); cursor && duration >= 0; duration = seconds()) {
      runs.push_back({duration, std::vector<KernelLaunch>(number())});
      for (KernelLaunch &launch : runs.back().launches)
        launch = {static_cast<size_t>(number()), static_cast<size_t>(number()), number(), number()};
    }
    return runs;
  }

private:
  const onnx::Bytes &file;
  llvm::DataExtractor extractor;
  llvm::DataExtractor::Cursor cursor{0};
};

} // namespace

char InvalidDataError::ID;
char InvalidShapesError::ID;

llvm::Error writeRequest(llvm::StringRef path, const RunSettings &settings,
                         llvm::ArrayRef<onnx::TensorData> inputs,
                         llvm::ArrayRef<TensorInfo> outputs) {
  std::vector<int64_t> capacities;
  for (const TensorInfo &output : outputs)
    capacities.push_back(TRY(onnx::byteCount(onnx::dtypeNumbered(output.dtype), output.shape)));
  return writeFile(path, [&](llvm::raw_ostream &out) {
    auto write = [&](llvm::ArrayRef<int64_t> numbers) {
      llvm::support::endian::write(out, numbers, llvm::endianness::little);
    };
    write({settings.threads, settings.seed, std::llround(settings.timingSeconds * 1e9),
           std::llround(settings.profilingSeconds * 1e9), std::ssize(inputs), std::ssize(outputs),
           std::ssize(settings.history)});
    auto writeInputs = [&](llvm::ArrayRef<onnx::TensorData> tensors) {
      for (const onnx::TensorData &input : tensors) {
        write({std::ssize(input.bytes.data), static_cast<int64_t>(input.dtype),
               std::ssize(input.shape)});
        write(input.shape);
        out << input.bytes.data;
      }
    };
    llvm::for_each(settings.history, writeInputs);
    writeInputs(inputs);
    write(capacities);
  });
}

llvm::Expected<RunResult> readReply(const onnx::Bytes &file, llvm::ArrayRef<TensorInfo> outputs) {
  ReplyReader reply(file);
  if (const int64_t status = reply.number(); status != CASTNN_OK) {
    const llvm::StringRef message = reply.bytes().data;
    TRY(reply.complete());
    if (status == CASTNN_INDEX_OUT_OF_RANGE || status == CASTNN_BOUND_EXCEEDED ||
        status == CASTNN_INVALID_VALUE)
      return llvm::make_error<InvalidDataError>(message);
    if (status == CASTNN_SHAPE_MISMATCH)
      return llvm::make_error<InvalidShapesError>(message);
    return llvm::createStringError(message);
  }
  RunResult result;
  result.createSeconds = reply.seconds();
  result.firstRunSeconds = reply.seconds();
  result.target = reply.bytes().data;
  for (const TensorInfo &output : outputs)
    result.outputs.push_back(reply.tensor(onnx::dtypeNumbered(output.dtype)));
  result.timedRuns = reply.runs();
  result.profiledRuns = reply.runs();
  TRY(reply.complete());
  return result;
}

} // namespace castnn::cli

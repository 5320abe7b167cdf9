// Cuts each trial out of the plan as a session of its own, and runs it on buffers of random bits.
#include "targets/opencl/tune/Trials.h"

#include "runtime/opencl/castnn_opencl_backend.h"
#include "targets/opencl/host/LocalSession.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/bit.h"

#include <cmath>
#include <random>

namespace castnn::opencl {
namespace {

using Words = std::vector<uint32_t>;

/// Between 1/16 and 2 in size as fp32, and so is each half as fp16 or bf16.
uint32_t randomWord(std::minstd_rand &random) {
  auto half = [&] { return static_cast<uint32_t>(0x3D80 + (random() & 0x81FF)); };
  const uint32_t low = half();
  return half() << 16 | low;
}

/// Whether the values that either side changed agree, as a whole, to within their rounding.
bool agree(const Words &before, const Words &expected, const Words &actual,
           const TrialResult &result) {
  if (!result.floats || llvm::APFloat::getSizeInBits(*result.floats) > 32)
    return expected == actual;
  const unsigned bits = llvm::APFloat::getSizeInBits(*result.floats);
  const double tolerance = result.roundsProducts || bits < 32 ? 1e-2 : 1e-4;
  std::vector<float> halves(bits < 32 ? 1U << bits : 0);
  for (auto [pattern, value] : llvm::enumerate(halves))
    value = llvm::APFloat(*result.floats, llvm::APInt(bits, pattern)).convertToFloat();
  auto valueOf = [&](uint32_t word, unsigned first) -> double {
    return halves.empty() ? llvm::bit_cast<float>(word) : halves[(word >> first) % halves.size()];
  };
  double error = 0, size = 0;
  for (const auto &[initial, wanted, got] : llvm::zip_equal(before, expected, actual)) {
    for (unsigned first = 0; first < 32; first += bits) {
      const double right = valueOf(wanted, first), found = valueOf(got, first);
      if (wanted != initial && std::isfinite(right))
        size += right * right;
      if (found != right && !(std::isnan(found) && std::isnan(right)))
        error += (found - right) * (found - right);
    }
  }
  return std::sqrt(error) <= tolerance * std::sqrt(size);
}

/// The trials of one layer. The tensors that it reads and writes become the inputs of small plans.
/// Sizes that vary take their typical values.
class LayerBench {
public:
  LayerBench(const cl::Connection &connection, const Plan &whole, llvm::StringRef weights,
             const Step &choice, const TrialResult &result)
      : connection(connection), whole(whole), weights(weights), choice(choice), result(result) {
    forEachStep(choice, [&](const Step &step) {
      for (const BufferRef &buffer : step.launch.arguments)
        if (isTensor(buffer)) {
          int64_t &bytes = tensorBytes[keyOf(buffer)];
          bytes = std::max(bytes, buffer.allocationBytes);
        }
    });
    std::minstd_rand random;
    for (const auto &[key, bytes] : tensorBytes) {
      const auto [space, index, offset] = key;
      int64_t slot = offset / int64_t{sizeof(int32_t)};
      for (uint32_t &word : initial.emplace_back(ceilDiv(bytes, sizeof(uint32_t))))
        word = space == MemorySpace::Sizes ? typicalAt(slot++) : randomWord(random);
    }
  }

  void run(LayerTrials &layer) {
    Words expected, actual;
    const std::string noReference = llvm::toString(runAlternative(0, expected, nullptr));
    for (auto [number, trial] : llvm::enumerate(layer.trials)) {
      trial.failure = noReference.empty()
                          ? llvm::toString(runAlternative(number + 1, actual, &trial.microseconds))
                          : noReference;
      if (trial.failure.empty() && !agree(initial[resultNumber()], expected, actual, result))
        trial.failure = "its result differs from the plain kernel's";
    }
  }

private:
  using TensorKey = std::tuple<MemorySpace, int64_t, int64_t>;

  static bool isTensor(const BufferRef &buffer) {
    return buffer.space != MemorySpace::Weights && buffer.space != MemorySpace::OpWorkspace;
  }
  static TensorKey keyOf(const BufferRef &buffer) {
    return {buffer.space, buffer.index, buffer.allocationOffset};
  }

  uint32_t resultNumber() const {
    return std::distance(tensorBytes.begin(),
                         tensorBytes.find({result.space, result.index, result.start}));
  }

  int32_t typicalAt(int64_t slot) const {
    return static_cast<int32_t>(whole.sizes[slot].typical());
  }

  Plan cutOut(size_t alternative) const {
    Plan plan{.steps = choice.bodies[alternative],
              .operations = whole.operations,
              .devicePrelude = whole.devicePrelude};
    for (const int64_t bytes : llvm::make_second_range(tensorBytes))
      plan.inputs.push_back({"tensor", CASTNN_UINT8, {bytes}});
    for (Step &step : plan.steps) {
      plan.deviceKernels.push_back(*llvm::find_if(whole.deviceKernels, [&](const auto &kernel) {
        return kernel.name == step.launch.kernel;
      }));
      if (const std::optional<int64_t> slot = std::exchange(step.launch.gridSlot, std::nullopt))
        step.launch.grid = {typicalAt(*slot)};
      for (BufferRef &buffer : step.launch.arguments)
        if (isTensor(buffer))
          buffer = {MemorySpace::Input,
                    std::distance(tensorBytes.begin(), tensorBytes.find(keyOf(buffer))),
                    buffer.offset - buffer.allocationOffset};
    }
    return plan;
  }

  /// Gives the result after one run, and if asked to, the least time of several more.
  llvm::Error runAlternative(size_t alternative, Words &written, double *time) const {
    std::vector<int64_t> ends;
    castnn_options options = CASTNN_OPTIONS_INIT;
    options.opencl_queue = connection.queue;
    options.opencl_cache = "";
    options.profile_user = &ends;
    options.profile = [](void *user, const castnn_profile_event *event) {
      static_cast<std::vector<int64_t> *>(user)->push_back(event->start_ns + event->duration_ns);
    };
    const Plan plan = cutOut(alternative);
    LocalSession session(plan, weights, options);
    castnn_status status = session.status();
    if (!status)
      status = session.run(llvm::map_to_vector(
          initial, [](const Words &tensor) -> const void * { return tensor.data(); }));
    cl::Executor *executor = cl::executorOf(session.get());
    written = initial[resultNumber()];
    if (!status)
      status = executor->memory.read({resultNumber(), 0},
                                     tensorBytes.at({result.space, result.index, result.start}),
                                     written.data());
    constexpr int mostRuns = 7;
    constexpr double enoughMicroseconds = 20e3;
    double spent = 0;
    for (int run = 0; time && !status && run < mostRuns && spent < enoughMicroseconds; ++run) {
      ends.clear();
      if ((status = executor->run(0)))
        break;
      // The first launch only empties the caches.
      const double microseconds = static_cast<double>(ends.back() - ends.front()) / 1e3;
      *time = run == 0 ? microseconds : std::min(*time, microseconds);
      spent += microseconds;
    }
    return status ? llvm::createStringError(session.message()) : llvm::Error::success();
  }

  const cl::Connection &connection;
  const Plan &whole;
  const llvm::StringRef weights;
  const Step &choice;
  const TrialResult &result;
  std::map<TensorKey, int64_t> tensorBytes;
  std::vector<Words> initial;
};

} // namespace

llvm::Error runTrials(llvm::ArrayRef<Plan> plans, llvm::StringRef weights,
                      const std::string &device, llvm::MutableArrayRef<LayerTrials> layers,
                      llvm::ArrayRef<TrialResult> results,
                      llvm::function_ref<void(size_t)> progress) {
  std::array<char, 1024> text{};
  castnn_runtime::Message message(text.data(), text.size());
  cl::Connection connection(message);
  castnn_options options = CASTNN_OPTIONS_INIT;
  options.opencl_device = device.c_str();
  options.profile = [](void *, const castnn_profile_event *) {}; // Makes the queue keep times.
  if (connection.open(options))
    return llvm::createStringError(message.text());
  size_t layer = 0;
  for (const Plan &plan : plans)
    forEachStep(plan.steps, [&](const Step &step) {
      if (step.kind != Step::Kind::Choice)
        return;
      progress(layer);
      LayerBench(connection, plan, weights, step, results[layer]).run(layers[layer]);
      ++layer;
    });
  return llvm::Error::success();
}

} // namespace castnn::opencl

// Measures what this CPU can do at best, to hold kernels against.
#include "tools/castnn/bench/Roofline.h"

#include "targets/cpu/isa/CpuDescription.h"

#include "llvm/ADT/STLExtras.h"

#include <barrier>
#include <chrono>
#include <cstring>
#include <thread>
#include <vector>

namespace castnn::cli {
namespace {

using Clock = std::chrono::steady_clock;

/// Enough independent accumulators to fill the pipelines, and few enough for sixteen registers.
constexpr int accumulators = 12;
constexpr int64_t widestVectorBytes = 64;
struct alignas(widestVectorBytes) Block {
  float values[accumulators * widestVectorBytes / sizeof(float)];
};

template <int lanes>
struct Loops {
  using Vector [[gnu::vector_size(lanes * sizeof(float))]] = float;

  /// Runs `steps` steps on each accumulator: a multiply-add if `multiply`, else the addition of the
  /// next vector of `data`. Gives the work done, in FLOP or bytes.
  template <bool multiply>
  [[gnu::always_inline]] static double run(Block *data, int64_t steps) {
    auto *vectors = reinterpret_cast<Vector *>(data);
    Vector totals[accumulators];
    std::memcpy(totals, vectors, sizeof totals);
    const Vector factor = totals[0] * 0.0f + 0.5f;
    for (int64_t step = 0; step < steps; ++step)
#pragma GCC unroll 12
      for (int k = 0; k < accumulators; ++k)
        totals[k] =
            multiply ? totals[k] * factor + factor : totals[k] + vectors[step * accumulators + k];
    for (int k = 0; k < accumulators; ++k)
      vectors[k] = totals[k] * 0.0f; // Stored, so that the loop is not dropped.
    return static_cast<double>(steps) * accumulators * (multiply ? 2 * lanes : sizeof(Vector));
  }

  [[gnu::always_inline]] static double work(bool multiply, std::vector<Block> &data) {
    return multiply ? run<true>(data.data(), 10'000)
                    : run<false>(data.data(), data.size() * widestVectorBytes / sizeof(Vector));
  }
};

using Work = double(bool multiply, std::vector<Block> &data);

double workOn4Lanes(bool multiply, std::vector<Block> &data) {
  return Loops<4>::work(multiply, data);
}
#ifdef __x86_64__
[[gnu::target("avx2,fma")]] double workOn8Lanes(bool multiply, std::vector<Block> &data) {
  return Loops<8>::work(multiply, data);
}
[[gnu::target("avx512f")]] double workOn16Lanes(bool multiply, std::vector<Block> &data) {
  return Loops<16>::work(multiply, data);
}
#endif

Work *workFor(llvm::StringRef target) {
  const CpuDescription *cpu = findCpuTarget(target);
  if (!cpu || (cpu->architecture && !cpu->architecture->isHost()))
    return nullptr;
#ifdef __x86_64__
  if (cpu->isa.lanes == 8)
    return workOn8Lanes;
  if (cpu->isa.lanes == 16)
    return __builtin_cpu_supports("avx512f") ? workOn16Lanes : nullptr;
#endif
  return workOn4Lanes;
}

/// The best of many rounds, which are short so that some pass without an interruption.
double bestRate(Work *work, bool multiply, int64_t threads, int64_t bytes) {
  const int rounds = bytes > (32 << 20) ? 8 : 50; // One pass over much memory is long already.
  std::vector<double> done(threads);
  Clock::time_point start;
  double best = 0;
  std::barrier begun(threads, [&]() noexcept { start = Clock::now(); });
  std::barrier ended(threads, [&]() noexcept {
    std::chrono::duration<double> elapsed = Clock::now() - start;
    best = std::max(best, llvm::sum_of(done) / elapsed.count());
  });
  std::vector<std::jthread> workers;
  for (double &share : done)
    workers.emplace_back([&] {
      std::vector<Block> data(bytes / threads / sizeof(Block) + 1);
      for (int round = 0; round < rounds; ++round) {
        begun.arrive_and_wait();
        double total = 0;
        do
          total += work(multiply, data);
        while (Clock::now() - start < std::chrono::milliseconds(1));
        share = total;
        ended.arrive_and_wait();
      }
    });
  workers.clear();
  return best;
}

} // namespace

std::optional<Roofline> measureRoofline(llvm::StringRef target, int64_t threads,
                                        int64_t workingSetBytes) {
  Work *work = workFor(target);
  if (!work)
    return std::nullopt;
  int64_t bytes = std::clamp<int64_t>(workingSetBytes, 24 << 10, 512 << 20);
  return Roofline{bestRate(work, /*multiply=*/true, threads, 0),
                  bestRate(work, /*multiply=*/false, threads, bytes)};
}

} // namespace castnn::cli

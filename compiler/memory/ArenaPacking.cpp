// First fit, from the largest buffer down, repeated with those that stuck out placed earlier.
#include "compiler/memory/ArenaPacking.h"

#include "compiler/support/Arithmetic.h"

#include "llvm/ADT/STLExtras.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <random>

namespace castnn {
namespace {

constexpr int64_t unplaced = -1;
/// The search ends after this many attempts, or once it has looked at this many pairs of buffers.
constexpr int maxAttempts = 256;
constexpr int64_t maxWork = 20'000'000;

class Packer {
public:
  explicit Packer(llvm::ArrayRef<Lifetime> lifetimes) : buffers(lifetimes) {
    byStart = sortedBy([&](size_t buffer) { return buffers[buffer].first; });
    byEnd = sortedBy([&](size_t buffer) { return buffers[buffer].last; });
    for (Lifetime &buffer : buffers)
      buffer.bytes = roundUp(buffer.bytes, arenaAlignment);
  }

  ArenaLayout run() {
    int64_t peak = peakLiveBytes();
    ArenaLayout layout = countMeetingPairs() > maxWork ? packInOnePass() : search(peak);
    layout.peakLiveBytes = peak;
    return layout;
  }

private:
  static constexpr int64_t stepsPerPeriod = 64;
  using Range = std::pair<int64_t, int64_t>;

  ArenaLayout search(int64_t peak) {
    for (auto [number, buffer] : llvm::enumerate(buffers)) {
      size_t lastPeriod = buffer.last / stepsPerPeriod;
      liveInPeriod.resize(std::max(liveInPeriod.size(), lastPeriod + 1));
      for (size_t period = buffer.first / stepsPerPeriod; period <= lastPeriod; ++period)
        liveInPeriod[period].push_back(number);
    }
    std::vector<double> urgency;
    for (const Lifetime &buffer : buffers)
      urgency.push_back(static_cast<double>(buffer.bytes));
    // The standard fixes this generator's sequence, so the plan is the same everywhere.
    std::minstd_rand random;
    ArenaLayout best{{}, INT64_MAX};
    for (int attempt = 0; attempt < maxAttempts && best.bytes > peak && work < maxWork; ++attempt) {
      ArenaLayout layout = firstFit(sortedBy([&](size_t buffer) { return -urgency[buffer]; }));
      for (auto [buffer, offset, weight] : llvm::zip_equal(buffers, layout.offsets, urgency))
        if (offset + buffer.bytes > peak)
          weight *= 1 + static_cast<double>(random() % 16) / 16;
      if (layout.bytes < best.bytes)
        best = std::move(layout);
    }
    preferWarmMemory(best);
    return best;
  }

  /// What one attempt of the search costs.
  int64_t countMeetingPairs() const {
    int64_t pairs = 0;
    size_t dead = 0;
    for (auto [started, buffer] : llvm::enumerate(byStart)) {
      while (diesBefore(byEnd[dead], buffer))
        ++dead;
      pairs += static_cast<int64_t>(started - dead);
    }
    return pairs;
  }

  /// For thousands of buffers that are live at once. Each takes the smallest vacant place that
  /// it fits and at least half fills, or else a new place.
  ArenaLayout packInOnePass() const {
    ArenaLayout layout{std::vector<int64_t>(buffers.size())};
    std::vector<int64_t> room(buffers.size());
    std::multimap<int64_t, int64_t> vacantOffsets; // by size
    size_t dead = 0;
    for (size_t buffer : byStart) {
      for (; diesBefore(byEnd[dead], buffer); ++dead)
        vacantOffsets.emplace(room[byEnd[dead]], layout.offsets[byEnd[dead]]);
      auto vacant = vacantOffsets.lower_bound(buffers[buffer].bytes);
      if (vacant == vacantOffsets.end() || vacant->first > 2 * buffers[buffer].bytes) {
        vacant = vacantOffsets.emplace(buffers[buffer].bytes, layout.bytes);
        layout.bytes += buffers[buffer].bytes;
      }
      std::tie(room[buffer], layout.offsets[buffer]) = *vacant;
      vacantOffsets.erase(vacant);
    }
    return layout;
  }

  bool diesBefore(size_t buffer, size_t other) const {
    return buffers[buffer].last < buffers[other].first;
  }

  template <typename Key>
  std::vector<size_t> sortedBy(Key key) const {
    std::vector<size_t> order(buffers.size());
    std::iota(order.begin(), order.end(), 0);
    llvm::sort(order,
               [&](size_t a, size_t b) { return std::pair(key(a), a) < std::pair(key(b), b); });
    return order;
  }

  int64_t peakLiveBytes() const {
    std::map<int64_t, int64_t> changes;
    for (const Lifetime &buffer : buffers) {
      changes[buffer.first] += buffer.bytes;
      changes[buffer.last + 1] -= buffer.bytes;
    }
    int64_t live = 0;
    int64_t peak = 0;
    for (int64_t change : llvm::make_second_range(changes))
      peak = std::max(peak, live += change);
    return peak;
  }

  /// The memory of the other placed buffers whose lifetimes meet this one's.
  std::vector<Range> takenDuring(size_t number, llvm::ArrayRef<int64_t> offsets) {
    const Lifetime &buffer = buffers[number];
    std::vector<Range> taken;
    auto add = [&](size_t other) {
      ++work;
      if (other != number && offsets[other] != unplaced)
        taken.emplace_back(offsets[other], offsets[other] + buffers[other].bytes);
    };
    for (size_t other : liveInPeriod[buffer.first / stepsPerPeriod])
      if (buffers[other].first <= buffer.first && buffer.first <= buffers[other].last)
        add(other);
    auto later = llvm::partition_point(
        byStart, [&](size_t other) { return buffers[other].first <= buffer.first; });
    for (; later != byStart.end() && buffers[*later].first <= buffer.last; ++later)
      add(*later);
    return taken;
  }

  ArenaLayout firstFit(llvm::ArrayRef<size_t> order) {
    ArenaLayout layout{std::vector<int64_t>(buffers.size(), unplaced)};
    for (size_t buffer : order) {
      std::vector<Range> taken = takenDuring(buffer, layout.offsets);
      llvm::sort(taken);
      int64_t offset = 0;
      for (auto [begin, end] : taken)
        if (begin < offset + buffers[buffer].bytes)
          offset = std::max(offset, end);
      layout.offsets[buffer] = offset;
      layout.bytes = std::max(layout.bytes, offset + buffers[buffer].bytes);
    }
    return layout;
  }

  /// Moves each buffer, if it fits there, to one of the last few that died and were large enough.
  void preferWarmMemory(ArenaLayout &layout) {
    constexpr size_t candidates = 4;
    size_t dead = 0;
    for (size_t buffer : byStart) {
      while (diesBefore(byEnd[dead], buffer))
        ++dead;
      std::vector<Range> taken = takenDuring(buffer, layout.offsets);
      for (size_t warm :
           llvm::reverse(llvm::ArrayRef(byEnd).take_front(dead).take_back(candidates))) {
        Range wanted{layout.offsets[warm], layout.offsets[warm] + buffers[buffer].bytes};
        auto overlaps = [&](Range other) {
          return other.first < wanted.second && wanted.first < other.second;
        };
        if (buffers[warm].bytes >= buffers[buffer].bytes && llvm::none_of(taken, overlaps)) {
          layout.offsets[buffer] = wanted.first;
          break;
        }
      }
    }
  }

  std::vector<Lifetime> buffers;
  std::vector<size_t> byStart;
  std::vector<size_t> byEnd;
  /// Spares a scan of all buffers to find those that are live at a step.
  std::vector<std::vector<size_t>> liveInPeriod;
  int64_t work = 0;
};

} // namespace

ArenaLayout packArena(llvm::ArrayRef<Lifetime> buffers) { return Packer(buffers).run(); }

} // namespace castnn

// Runs the tasks of a launch on the session's own threads, or on the caller's parallel-for.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_api.h"
#include "castnn_cores.h"
#include "castnn_float_mode.h"
#include "castnn_tasks.h"

namespace CASTNN_NAMESPACE {

/// A place where threads sleep until an atomic changes.
class Bell {
public:
  CASTNN_NOINLINE void sleepWhile(const Atomic &watched, uint32_t value) {
    monitor.lock();
    // Either `ring` sees the flag, or this thread sees the atomic that was changed before it.
    for (;;) {
      anyAsleep.replace(0, 1);
      if (watched.load() != value)
        break;
      monitor.wait();
    }
    monitor.unlock();
  }

  bool needsRinging() const { return anyAsleep.load() != 0; }

  CASTNN_NOINLINE void ring() {
    monitor.lock();
    anyAsleep.publish(0);
    monitor.unlock();
    monitor.wakeAll();
  }

  void destroy() { monitor.destroy(); }

private:
  Atomic anyAsleep;
  Monitor monitor;
};

class ThreadPool {
public:
  /// `memory` has `threadRoom` bytes for each thread, and then each thread's scratch memory.
  ThreadPool(unsigned char *memory, uint32_t threads, size_t scratchBytes)
      : queue(reinterpret_cast<TaskQueue::Lane *>(memory), threads),
        workers(reinterpret_cast<Worker *>(memory + (threads * sizeof(TaskQueue::Lane)))),
        threads(threads) {
    static_assert(sizeof(TaskQueue::Lane) + sizeof(Worker) <= threadRoom);
    auto *lanes = reinterpret_cast<TaskQueue::Lane *>(memory);
    for (size_t i = 0; i < threads; ++i)
      lanes[i] = {Atomic(), memory + (threads * threadRoom) + (i * scratchBytes)};
  }

  /// Returns 0, or the system's error number. `stop` must follow either way.
  int start(const castnn_options &options) {
    parallelFor = options.parallel_for;
    parallelForUser = options.parallel_for_user;
    if (parallelFor || threads == 1)
      return 0;
    owner = processId();
    // With more threads than cores, a spinning thread keeps a working one off its core.
    spins = threads > static_cast<uint32_t>(usableCores()) ? crowdedSpins : usualSpins;
    for (; started + 1 < threads; ++started) {
      Worker &worker = workers[started];
      worker.pool = this;
      worker.lane = started + 1;
      if (const int error = worker.thread.start<serve>(&worker))
        return error;
    }
    return 0;
  }

  void stop() {
    if (started && wasForked())
      return;
    phase.publish(Stopping);
    announce();
    for (uint32_t i = 0; i < started; ++i)
      workers[i].thread.join();
    workerBell.destroy();
    callerBell.destroy();
  }

  bool isParallel() const { return threads > 1; }
  bool usesCallersThreads() const { return parallelFor != nullptr; }

  /// Returns when all tasks are done. The workers then stay awake for more, until `rest`.
  void run(castnn_kernel *kernel, const castnn_call &call, int64_t tasks, bool backward = false) {
    const uint32_t lanes = queue.publish(kernel, call, tasks, backward);
    if (parallelFor) {
      parallelFor(parallelForUser, static_cast<int32_t>(lanes), workForCaller, &queue);
      return;
    }
    phase.publish(Running);
    announce();
    if (queue.work(0))
      return;
    // The caller never yields: on a busy machine that would give away a whole time slice.
    const Atomic &unfinished = queue.unfinishedChunks();
    while (const uint32_t left = unfinished.load())
      if (!changesSoon(unfinished, left, callerPatience * spins))
        callerBell.sleepWhile(unfinished, left);
  }

  void rest() { phase.publish(Resting); }

private:
  enum Phase : uint8_t { Resting, Running, Stopping };

  /// How often a waiting worker pauses before it yields its core.
  static constexpr uint32_t usualSpins = 2048, crowdedSpins = 8;
  /// In multiples of that: how often it yields, and how often the caller pauses, before sleeping.
  static constexpr uint32_t yieldsPerSpin = 2, callerPatience = 8;

  struct Worker {
    ThreadPool *pool;
    uint32_t lane;
    Thread thread;
  };

  static bool changesSoon(const Atomic &watched, uint32_t value, uint32_t turns) {
    for (; turns; --turns) {
      if (watched.load() != value)
        return true;
      pauseBriefly();
    }
    return false;
  }

  static void workForCaller(void *queue, int32_t lane) {
    const KernelFloatMode mode;
    static_cast<TaskQueue *>(queue)->work(static_cast<uint32_t>(lane));
  }

  static void serve(void *argument) {
    const Worker &worker = *static_cast<Worker *>(argument);
    ThreadPool &pool = *worker.pool;
    swapFloatMode(kernelFloatMode);
    for (uint32_t seen = 0;;) {
      pool.awaitLaunchAfter(seen);
      seen = pool.launches.load();
      if (pool.phase.load() == Stopping)
        return;
      if (pool.queue.work(worker.lane) && pool.callerBell.needsRinging())
        pool.callerBell.ring();
    }
  }

  /// Spins for some tens of microseconds, yields for some milliseconds of a run, and then sleeps.
  void awaitLaunchAfter(uint32_t seen) {
    if (changesSoon(launches, seen, spins))
      return;
    for (uint32_t yields = yieldsPerSpin * spins; yields && phase.load() == Running; --yields) {
      yieldCore();
      if (launches.load() != seen)
        return;
    }
    workerBell.sleepWhile(launches, seen);
  }

  void announce() {
    launches.add(1);
    if (workerBell.needsRinging() && !wasForked())
      workerBell.ring();
  }

  /// A child process has none of the workers, and its caller runs every task.
  bool wasForked() const { return processId() != owner; }

  TaskQueue queue;
  Worker *workers;
  uint32_t threads;
  uint32_t started = 0;
  uint32_t spins = 0;
  Atomic launches;
  Atomic phase;
  int64_t owner = 0;
  castnn_parallel_for *parallelFor = nullptr;
  void *parallelForUser = nullptr;
  Bell workerBell;
  Bell callerBell;
};

} // namespace CASTNN_NAMESPACE

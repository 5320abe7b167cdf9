// The CPU backend: checks the processor, lays out the workspace and walks a plan's steps.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_bindings.h"
#include "castnn_cpu_features.h"
#include "castnn_float_mode.h"
#include "castnn_steps.h"

#include <string.h>

#ifndef CASTNN_NO_THREADS
#include "castnn_pool.h"
#endif

namespace CASTNN_NAMESPACE {

#ifdef CASTNN_NO_THREADS

struct ThreadPool {
  ThreadPool(unsigned char *, uint32_t, size_t) {}
  int start(const castnn_options &) { return 0; }
  void stop() {}
  bool isParallel() const { return false; }
  bool usesCallersThreads() const { return false; }
  void run(castnn_kernel *, const castnn_call &, int64_t, bool) {}
  void rest() {}
};

inline uint32_t threadCount(const CpuTables &, const castnn_options &) { return 1; }

#else

/// No more than a launch can keep busy. 0 if CASTNN_NUM_THREADS decides and is not a count.
inline uint32_t threadCount(const CpuTables &tables, const castnn_options &options) {
  long long count = options.threads;
  const char *text = count ? nullptr : environmentVariable("CASTNN_NUM_THREADS");
  if (text) {
    char *end = nullptr;
    count = strtoll(text, &end, 10);
    if (*end || count < 0)
      return 0;
  }
  const auto useful = smaller<long long>(tables.mostTasks, maxThreads);
  if (count == 0)
    count = useful > 1 ? usableCores() : 1;
  return static_cast<uint32_t>(smaller(count, useful));
}

#endif

struct CpuState {
  ThreadPool pool;
  void **bases;
  /// The calling thread's.
  void *scratch;
  int32_t fault;
  uint32_t extensions;
};
static_assert(sizeof(CpuState) <= cpuStateRoom);

/// One walk through a plan, in the floating-point mode of kernels.
class CpuRun {
public:
  CpuRun(Session &session, size_t plan)
      : session(session), state(*static_cast<CpuState *>(session.state)), plan(plan) {}

  /// Recurses as deep as the model nests its control flow. Every other trip of a loop takes its
  /// tasks `backward`, and so starts with the weights that the trip before left in the cache.
  castnn_status walk(const Step *step, size_t count, bool backward = false) {
    castnn_status status = CASTNN_OK;
    for (const Step *end = step + count; step != end && status == CASTNN_OK;
         step += 1 + step->bodySteps + step->elseSteps) {
      const Step *body = step + 1;
      if (step->kind == Step::Launch)
        status = runLaunch(*step, backward);
      else if (step->kind == Step::Bind)
        status = takeSize(session, plan, static_cast<size_t>(step->count), sizeAt(*step));
      else if (step->kind == Step::Draw)
        status = drawKey(session, plan, static_cast<size_t>(step->count));
      else if (step->kind == Step::Branch)
        status = holds(*step) ? walk(body, step->bodySteps, backward)
                              : walk(body + step->bodySteps, step->elseSteps, backward);
      else
        for (int64_t trip = 0; trip < countOf(*step) && status == CASTNN_OK && holds(*step); ++trip)
          status = walk(body, step->bodySteps, trip % 2 != 0);
    }
    return status;
  }

private:
  const void *address(const castnn_location &location) const {
    return static_cast<const char *>(state.bases[location.base]) + location.offset;
  }

  int64_t sizeAt(const Step &step) const {
    int64_t size = 0;
    memcpy(&size, address(*step.locations), sizeof size);
    return size;
  }

  int64_t countOf(const Step &step) const {
    return step.count < 0 ? session.sizes[fromSizes(step.count)] : step.count;
  }

  bool holds(const Step &step) const {
    return !step.locations || *static_cast<const char *>(address(*step.locations)) != 0;
  }

  castnn_status runLaunch(const Step &step, bool backward) {
    const int64_t start = session.profile ? nanoseconds() : 0;
    const castnn_call call = {step.locations, state.bases, state.scratch,
                              &state.fault,   false,       state.extensions};
    const int64_t tasks = countOf(step);
    auto share = [&] { state.pool.run(step.kernel, call, tasks, backward); };
    if (tasks <= 1 || !state.pool.isParallel())
      runTasks(step.kernel, call, 0, tasks, backward);
    else if (state.pool.usesCallersThreads())
      floatMode.callBack(share);
    else
      share();
    if (session.profile)
      floatMode.callBack(
          [&, end = nanoseconds()] { session.reportLaunch(plan, step.operation, start, end); });
    if (state.fault)
      return session.reportFault(plan, step.operation, state.fault);
    return CASTNN_OK;
  }

  Session &session;
  CpuState &state;
  size_t plan;
  KernelFloatMode floatMode;
};

inline const CpuTables &cpuTables(const Session &session) {
  return *static_cast<const CpuTables *>(session.target->backend->tables);
}

inline castnn_status checkCpu(const CpuFeatures &cpu, const char *const *features, Message &error) {
#ifdef CASTNN_EMULATE_VECTORS // For tests: the kernels then use no special instructions.
  return CASTNN_OK;
#endif
  bool needsTiles = false;
  for (; *features; ++features) {
    if (!cpu.has(*features))
      error << (error.empty() ? "this CPU lacks " : ", ") << *features;
    needsTiles |= strcmp(*features, "amx-tile") == 0;
  }
  if (error.empty() && needsTiles && !requestTiles())
    error << "the operating system does not let this process use AMX (arch_prctl failed)";
  return error.empty() ? CASTNN_OK : CASTNN_UNSUPPORTED_CPU;
}

inline size_t cpuWorkspaceBytes(const void *tables, const castnn_options &options) {
  const auto &cpu = *static_cast<const CpuTables *>(tables);
  const uint32_t threads = threadCount(cpu, options);
  // What does not fit the address space stays too large to allocate, and to wrap around.
  return static_cast<size_t>(
      smaller<uint64_t>(cpu.layout.bytes(threads ? threads : 1), uint64_t{PTRDIFF_MAX} + 1));
}

inline castnn_status createCpu(Session &session, const castnn_options &options) {
  const CpuTables &tables = cpuTables(session);
  const CpuFeatures cpu = {};
  CASTNN_TRY(checkCpu(cpu, tables.features, session.error));
  const CpuLayout &layout = tables.layout;
  // Unless the caller asked for a count, the workspace may have room for fewer.
  const auto threads = static_cast<uint32_t>(smaller<uint64_t>(
      threadCount(tables, options),
      (session.workspaceBytes - layout.threadsOffset()) / layout.bytesPerThread()));
  if (threads == 0) {
    session.error << "CASTNN_NUM_THREADS must be a number of threads, or 0 for the default";
    return CASTNN_INVALID_ARGUMENT;
  }

  unsigned char *workspace = session.workspace;
  unsigned char *threadMemory = workspace + layout.threadsOffset();
  auto &state = *reinterpret_cast<CpuState *>(workspace);
  state = {ThreadPool(threadMemory, threads, static_cast<size_t>(alignUp(layout.scratchBytes))),
           reinterpret_cast<void **>(workspace + cpuStateRoom),
           threadMemory + (threads * threadRoom), 0, optionalExtensions(cpu)};
  state.bases[Arena] = workspace + layout.arenaOffset();
  state.bases[OpWorkspace] = workspace + layout.opWorkspaceOffset();
  state.bases[Weights] = const_cast<unsigned char *>(session.weights);
  state.bases[Sizes] = session.sizes;
  state.bases[States] = session.stateMemory;
  session.state = &state;

  if (const int error = state.pool.start(options)) {
    session.error << "cannot start " << threads << " threads (system error " << error
                  << "); ask for fewer";
    return CASTNN_THREAD_ERROR;
  }
  return CASTNN_OK;
}

inline void locateTensors(const Session &session, size_t plan, void **tensors) {
  for (size_t i = 0; i < session.tensorCount(); ++i)
    tensors[i] = session.buffers[i];
  for (const State &pair : session.pairs()) {
    if (session.keeps(pair)) {
      const int64_t runs = session.progressOf(pair).count;
      tensors[pair.input] = session.stateMemory + startOf(pair, runs);
      tensors[pair.output] = session.stateMemory + startOf(pair, runs + 1);
    } else if (pair.kind == State::InPlace && tensors[pair.input] != tensors[pair.output]) {
      if (const size_t bytes = session.bytes(plan, pair.input))
        memcpy(tensors[pair.output], tensors[pair.input], bytes);
    }
  }
}

inline castnn_status runCpu(Session &session, size_t planIndex) {
  const CpuPlan &plan = cpuTables(session).plans[session.model->firstPlan + planIndex];
  auto &state = *static_cast<CpuState *>(session.state);
  locateTensors(session, planIndex, state.bases + FirstTensor);
  state.fault = 0;

  CpuRun run(session, planIndex);
  const castnn_status status = run.walk(plan.steps, plan.stepCount);
  state.pool.rest();
  return status;
}

inline void destroyCpu(Session &session) { static_cast<CpuState *>(session.state)->pool.stop(); }

inline castnn_status readCpuState(Session &session, uint64_t start, uint64_t at, uint64_t bytes,
                                  void *data) {
  memcpy(data, session.stateMemory + start + at, static_cast<size_t>(bytes));
  return CASTNN_OK;
}

inline castnn_status writeCpuState(Session &session, uint64_t start, uint64_t at, uint64_t bytes,
                                   const void *data) {
  if (data)
    memcpy(session.stateMemory + start + at, data, static_cast<size_t>(bytes));
  else
    memset(session.stateMemory + start + at, 0, static_cast<size_t>(bytes));
  return CASTNN_OK;
}

inline castnn_status copyCpuState(Session &session, uint64_t from, uint64_t to, uint64_t bytes) {
  return readCpuState(session, from, 0, bytes, session.stateMemory + to);
}

constexpr Backend cpuBackend(const CpuTables &tables) {
  return {&tables,    cpuWorkspaceBytes, createCpu,     runCpu,
          destroyCpu, readCpuState,      writeCpuState, copyCpuState};
}

} // namespace CASTNN_NAMESPACE

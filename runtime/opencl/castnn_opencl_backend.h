// The OpenCL backend's entry points: runs on host memory, and runs on the caller's buffers.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_opencl_buffers.h"
#include "castnn_opencl_executor.h"

#include <new>

namespace CASTNN_NAMESPACE::cl {

inline castnn_status create(Session &session, const castnn_options &options) {
  void *storage = malloc(sizeof(Executor));
  if (!storage)
    return outOfMemory(session.error);
  auto *executor = new (storage)
      Executor(session, *static_cast<const Tables *>(session.target->backend->tables));
  session.state = executor;
  return executor->create(options);
}

inline void destroy(Session &session) {
  static_cast<Executor *>(session.state)->~Executor();
  free(session.state);
}

/// Calls `use` with the session's executor, unless the driver must not be entered.
template <typename Use>
castnn_status withExecutor(Session &session, const Use &use) {
  Executor &executor = *static_cast<Executor *>(session.state);
  return executor.wasForked() ? explainFork(session.error) : use(executor);
}

inline castnn_status runOnHost(Session &session, size_t plan) {
  return withExecutor(session, [&](Executor &executor) {
    executor.tensors.bind(/*areHandles=*/false);
    CASTNN_TRY(executor.tensors.upload(plan));
    CASTNN_TRY(executor.run(plan));
    return executor.tensors.download(plan);
  });
}

inline castnn_status readState(Session &session, uint64_t start, uint64_t at, uint64_t bytes,
                               void *data) {
  return withExecutor(session, [&](const Executor &executor) {
    return executor.connection.read(executor.memory.stateAt(start), at, bytes, data);
  });
}

inline castnn_status writeState(Session &session, uint64_t start, uint64_t at, uint64_t bytes,
                                const void *data) {
  return withExecutor(session, [&](const Executor &executor) {
    Buffer buffer = executor.memory.stateAt(start);
    return data ? executor.connection.write(buffer, at, bytes, data)
                : executor.connection.writeZeros(buffer, at, bytes);
  });
}

inline castnn_status copyState(Session &session, uint64_t from, uint64_t to, uint64_t bytes) {
  return withExecutor(session, [&](const Executor &executor) {
    return executor.connection.copy(executor.memory.stateAt(from), executor.memory.stateAt(to),
                                    static_cast<size_t>(bytes));
  });
}

constexpr Backend backendOf(const Tables &tables) {
  if (!keepsStates)
    return {&tables, nullptr, create, runOnHost, destroy, nullptr, nullptr, nullptr};
  return {&tables, nullptr, create, runOnHost, destroy, readState, writeState, copyState};
}

/// Null unless the session runs on OpenCL.
inline Executor *executorOf(const Session *session) {
  const bool isOurs = session && session->target && session->target->backend->run == runOnHost;
  return isOurs ? static_cast<Executor *>(session->state) : nullptr;
}

inline castnn_status runOnBuffers(Session *session, const castnn_opencl_tensor *inputs,
                                  size_t inputCount, castnn_opencl_tensor *outputs,
                                  size_t outputCount) {
  if (!beginRun(session))
    return CASTNN_INVALID_ARGUMENT;
  Executor *executor = executorOf(session);
  if (!executor) {
    session->error << "the session runs on " << session->target->name << ", not on OpenCL";
    return CASTNN_INVALID_ARGUMENT;
  }
  if (executor->wasForked())
    return explainFork(session->error);
  if (session->model->decoder) {
    session->error << "a decoder takes its inputs and outputs in host memory: call run_tensors, "
                      "which also leaves the caches on the device";
    return CASTNN_INVALID_ARGUMENT;
  }
  if (session->model->strings) {
    session->error << "a model with strings takes its inputs and outputs in host memory: call "
                      "run_tensors";
    return CASTNN_INVALID_ARGUMENT;
  }
  CallerBuffers buffers(*session, executor->connection);
  size_t plan = 0;
  CASTNN_TRY(buffers.bind(inputs, inputCount, outputs, outputCount, plan));
  castnn_tensor *results = buffers.outputTensors();
  if (keepsStates)
    CASTNN_TRY(preparePairs(*session, plan));
  ++session->runs;
  executor->tensors.bind(/*areHandles=*/true);
  CASTNN_TRY(executor->run(plan));
  if (keepsStates)
    advancePairs(*session, plan);
  describeOutputs(*session, plan, results);
  for (size_t i = 0; i < outputCount; ++i) {
    outputs[i].dtype = results[i].dtype;
    outputs[i].rank = results[i].rank;
    memcpy(outputs[i].dims, results[i].dims, sizeof outputs[i].dims);
  }
  return CASTNN_OK;
}

inline Context contextOf(const Session *session) {
  const Executor *executor = executorOf(session);
  return executor ? executor->connection.context : nullptr;
}

inline Queue queueOf(const Session *session) {
  const Executor *executor = executorOf(session);
  return executor ? executor->connection.queue : nullptr;
}

} // namespace CASTNN_NAMESPACE::cl

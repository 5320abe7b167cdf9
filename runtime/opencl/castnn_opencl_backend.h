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

inline castnn_status runOnHost(Session &session, size_t plan) {
  Executor &executor = *static_cast<Executor *>(session.state);
  if (executor.wasForked())
    return explainFork(session.error);
  const auto inputs = static_cast<uint32_t>(session.bundle->info->input_count);
  executor.memory.useTensors(nullptr);
  for (uint32_t i = 0; i < inputs; ++i)
    CASTNN_TRY(executor.memory.write({i, 0}, session.bytes(plan, i), session.buffers[i]));
  CASTNN_TRY(executor.run(plan, nullptr));
  for (uint32_t i = inputs; i < session.tensorCount(); ++i)
    CASTNN_TRY(executor.memory.read({i, 0}, session.bytes(plan, i), session.buffers[i]));
  return CASTNN_OK;
}

constexpr Backend backendOf(const Tables &tables) {
  return {&tables, nullptr, create, runOnHost, destroy};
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
  CallerBuffers buffers(*session, executor->connection);
  size_t plan = 0;
  CASTNN_TRY(buffers.bind(inputs, inputCount, outputs, outputCount, plan));
  castnn_tensor *results = buffers.outputTensors();
  ++session->runs;
  CASTNN_TRY(executor->run(plan, session->buffers));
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

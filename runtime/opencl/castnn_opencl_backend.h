// The OpenCL backend's entry points: runs on host memory, and runs on the caller's buffers.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_opencl_api.h"
#include "castnn_opencl_executor.h"
#include "castnn_tensors.h"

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

inline castnn_status runOnHost(Session &session, size_t plan, castnn_tensor *outputs) {
  Executor &executor = *static_cast<Executor *>(session.state);
  const castnn_model_info &model = *session.bundle->info;
  const castnn_variant_info &variant = session.variant(plan);
  const auto inputs = static_cast<uint32_t>(model.input_count);
  executor.memory.useTensors(nullptr);
  for (uint32_t i = 0; i < inputs; ++i)
    CASTNN_CL_TRY(executor.memory.write({i, 0}, variant.inputs[i].max_bytes, session.buffers[i]));
  CASTNN_CL_TRY(executor.run(plan, nullptr, outputs));
  for (uint32_t i = 0; i < model.output_count; ++i)
    CASTNN_CL_TRY(executor.memory.read({inputs + i, 0}, variant.outputs[i].max_bytes,
                                       session.buffers[inputs + i]));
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

/// Checks the buffers that a caller passes, as far as OpenCL lets one ask about them.
class CallerBuffers {
public:
  CallerBuffers(Session &session, const Connection &connection)
      : session(session), connection(connection), model(*session.bundle->info) {}

  /// Leaves the buffers' handles at `Session::buffers`.
  castnn_status bind(const castnn_opencl_tensor *inputs, size_t inputCount,
                     const castnn_opencl_tensor *outputs, size_t outputCount, size_t &plan) {
    if (inputCount != model.input_count || outputCount != model.output_count ||
        (inputCount && !inputs) || (outputCount && !outputs)) // This only words the error.
      return bindTensors(session, nullptr, inputCount, nullptr, outputCount, plan);
    if (!tensors.allocate(inputCount + outputCount) || !spans.allocate(tensors.size()))
      return outOfMemory(session.error);
    for (size_t i = 0; i < tensors.size(); ++i)
      CASTNN_CL_TRY(inspect(i, i < inputCount ? inputs[i] : outputs[i - inputCount]));
    CASTNN_CL_TRY(
        bindTensors(session, tensors.begin(), inputCount, outputTensors(), outputCount, plan));
    return checkOverlaps(session.variant(plan));
  }

  castnn_tensor *outputTensors() const { return tensors.begin() + model.input_count; }

private:
  /// Where a buffer, which may be a sub-buffer, lies.
  struct Span {
    Buffer parent;
    size_t offset;
  };

  castnn_status reject(size_t index, const char *problem) const {
    const bool isInput = index < model.input_count;
    session.error << (isInput ? "input '" : "output '")
                  << (isInput ? model.inputs[index] : model.outputs[index - model.input_count]).name
                  << "' " << problem;
    return CASTNN_INVALID_ARGUMENT;
  }

  castnn_status inspect(size_t index, const castnn_opencl_tensor &given) {
    castnn_tensor &tensor = tensors[index];
    tensor = {given.buffer, 0, given.dtype, given.rank, {}};
    memcpy(tensor.dims, given.dims, sizeof tensor.dims);
    if (!given.buffer) // OpenCL has no empty buffers, so this is how an empty tensor comes.
      return CASTNN_OK;
    Error result = 0;
    auto ask = [&](Query query, auto &value) {
      if (!result)
        result =
            connection.api.clGetMemObjectInfo(given.buffer, query, sizeof value, &value, nullptr);
    };
    constexpr uint32_t plainBuffer = 0x10F0;
    uint32_t type = 0;
    uint64_t flags = 0;
    uintptr_t hostAddress = 0;
    Context context = nullptr;
    Span &span = spans[index];
    ask(MemoryType, type);
    ask(MemoryContext, context);
    ask(MemoryFlags, flags);
    ask(MemorySize, tensor.bytes);
    ask(MemoryHostPointer, hostAddress);
    ask(MemoryParent, span.parent);
    ask(MemoryOffset, span.offset);
    if (result) {
      reject(index, "is not a valid buffer: ");
      connection.check(result, "clGetMemObjectInfo");
      return CASTNN_INVALID_ARGUMENT;
    }
    if (!span.parent)
      span.parent = given.buffer;
    if (type != plainBuffer)
      return reject(index, "is an image or a pipe, and must be a buffer");
    if (context != connection.context)
      return reject(index, "belongs to another OpenCL context");
    // Later layers may read what an earlier one wrote to an output.
    if (flags & writeOnly || (index >= model.input_count && flags & readOnly))
      return reject(index, "must be created with CL_MEM_READ_WRITE");
    if (hostAddress % 16 != 0)
      return reject(index, "uses host memory that is not aligned to 16 bytes");
    return CASTNN_OK;
  }

  castnn_status checkOverlaps(const castnn_variant_info &variant) const {
    const size_t inputs = model.input_count;
    for (size_t i = inputs; i < tensors.size(); ++i) {
      const size_t bytes = variant.outputs[i - inputs].max_bytes;
      for (size_t j = 0; j < i && bytes; ++j) {
        const castnn_tensor_info &other =
            j < inputs ? variant.inputs[j] : variant.outputs[j - inputs];
        const bool isState = other.state_output == static_cast<int32_t>(i - inputs) &&
                             tensors[i].data == tensors[j].data;
        if (!isState && other.max_bytes && spans[i].parent == spans[j].parent &&
            spans[i].offset < spans[j].offset + other.max_bytes &&
            spans[j].offset < spans[i].offset + bytes)
          return reject(i, "overlaps another tensor; only a --state pair may be the same buffer");
      }
    }
    return CASTNN_OK;
  }

  Session &session;
  const Connection &connection;
  const castnn_model_info &model;
  Array<castnn_tensor> tensors;
  Array<Span> spans;
};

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
  const Connection &connection = executor->connection;
  CallerBuffers buffers(*session, connection);
  size_t plan = 0;
  CASTNN_CL_TRY(buffers.bind(inputs, inputCount, outputs, outputCount, plan));
  castnn_tensor *results = buffers.outputTensors();
  CASTNN_CL_TRY(executor->run(plan, session->buffers, results));
  for (size_t i = 0; i < outputCount; ++i) {
    outputs[i].dtype = results[i].dtype;
    outputs[i].rank = results[i].rank;
    memcpy(outputs[i].dims, results[i].dims, sizeof outputs[i].dims);
  }
  return connection.check(connection.api.clFlush(connection.queue), "clFlush");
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

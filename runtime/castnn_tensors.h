// Checks the tensors of a run.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_shapes.h"

#include <string.h>

namespace CASTNN_NAMESPACE {

inline const char *typeName(int32_t dtype) {
  static constexpr char names[][15] = {
      "undefined",      "float32",    "uint8",          "int8",       "uint16",    "int16",
      "int32",          "int64",      "string",         "bool",       "float16",   "float64",
      "uint32",         "uint64",     "complex64",      "complex128", "bfloat16",  "float8e4m3fn",
      "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",      "float4e2m1",
      "float8e8m0",     "uint2",      "int2",           "float6e2m3", "float6e3m2"};
  return static_cast<uint32_t>(dtype) < sizeof names / sizeof *names ? names[dtype] : "unknown";
}

/// The start of every call that is for one model. Accepts null.
inline Session *withModel(void *handle, size_t model) {
  auto *session = static_cast<Session *>(handle);
  if (session)
    session->model = session->bundle->models + model;
  return session;
}

/// The start of every run. A session whose creation failed keeps its message.
inline bool beginRun(Session *session) {
  if (!session || !session->target)
    return false;
  session->error.clear();
  return true;
}

inline castnn_status checkCounts(Session &session, const void *inputs, size_t inputCount,
                                 const void *outputs, size_t outputCount) {
  const castnn_model_info &model = session.info();
  if (inputCount != model.input_count || outputCount != model.output_count) {
    session.error << "got " << inputCount << " inputs and " << outputCount
                  << " outputs; the model has " << model.input_count << " and "
                  << model.output_count;
    return CASTNN_INVALID_ARGUMENT;
  }
  if ((inputCount && !inputs) || (outputCount && !outputs)) {
    session.error << "the array of inputs or of outputs is null";
    return CASTNN_INVALID_ARGUMENT;
  }
  return CASTNN_OK;
}

inline castnn_status checkTypes(Session &session, const castnn_tensor *inputs) {
  const castnn_model_info &model = session.info();
  for (size_t i = 0; i < model.input_count; ++i) {
    const castnn_tensor_info &info = model.inputs[i];
    if (inputs[i].dtype != info.dtype) {
      nameTensor(session, i) << " has type " << typeName(inputs[i].dtype) << " (" << inputs[i].dtype
                             << "), and must have " << typeName(info.dtype) << " (" << info.dtype
                             << ")";
      return CASTNN_TYPE_MISMATCH;
    }
  }
  return CASTNN_OK;
}

/// After `checkCounts`: checks types and shapes, and picks the plan.
inline castnn_status checkInputs(Session &session, const castnn_tensor *inputs, size_t &plan) {
  CASTNN_TRY(checkTypes(session, inputs));
  return selectPlan(session, inputs, plan);
}

inline void describeOutputs(const Session &session, size_t plan, castnn_tensor *outputs) {
  const castnn_model_info &model = session.info();
  for (size_t i = 0; i < model.output_count; ++i) {
    const castnn_tensor_info &info = session.variant(plan).outputs[i];
    outputs[i].dtype = info.dtype;
    const int32_t absent =
        session.ranges(plan) ? session.sizes[(session.tensorCount() * maxRank) + i] : 0;
    outputs[i].rank = 0;
    memset(outputs[i].dims, 0, sizeof outputs[i].dims);
    for (int32_t axis = 0; axis < info.rank; ++axis)
      if ((absent >> axis & 1) == 0)
        outputs[i].dims[outputs[i].rank++] = session.dim(plan, model.input_count + i, axis);
  }
}

/// Copies `data` to `Session::buffers` unread, so it may be a handle.
inline castnn_status bindTensor(Session &session, size_t index, const castnn_tensor &tensor,
                                size_t neededBytes) {
  if (tensor.bytes < neededBytes) {
    nameTensor(session, index) << " has " << tensor.bytes << " bytes, and needs " << neededBytes;
    return CASTNN_BUFFER_TOO_SMALL;
  }
  session.buffers[index] = tensor.data;
  return CASTNN_OK;
}

/// Checks the inputs, binds every tensor, and gives the outputs their types and shapes.
inline castnn_status bindTensors(Session &session, const castnn_tensor *inputs,
                                 castnn_tensor *outputs, size_t &plan) {
  CASTNN_TRY(checkInputs(session, inputs, plan));
  const size_t inputCount = session.info().input_count;
  for (size_t i = 0; i < session.tensorCount(); ++i)
    CASTNN_TRY(bindTensor(session, i, i < inputCount ? inputs[i] : outputs[i - inputCount],
                          session.bytes(plan, i)));
  describeOutputs(session, plan, outputs);
  return CASTNN_OK;
}

/// For a model with one set of shapes: `buffers` are the inputs and then the outputs.
inline void bindBuffers(Session &session, const void *const *buffers) {
  for (size_t i = 0; i < session.tensorCount(); ++i)
    session.buffers[i] = const_cast<void *>(buffers[i]);
  if (const Ranges *ranges = session.ranges(0)) {
    for (size_t i = 0; i < session.info().input_count; ++i)
      setInputSizes(session, i, session.tensor(0, i).rank, session.tensor(0, i).dims);
    ranges->workOut(session.sizes);
  }
}

/// Where a tensor lies: in a device's buffer, or with null, in the host's memory.
struct Extent {
  const void *buffer;
  uintptr_t offset;
  size_t bytes;
};

/// Checks that no output overlaps another tensor, except a state that is exactly its input.
template <typename Locate>
castnn_status checkOverlaps(Session &session, const Locate &extentOf) {
  const size_t inputs = session.info().input_count;
  for (size_t i = inputs; i < session.tensorCount(); ++i) {
    const Extent a = session.buffers[i] ? extentOf(i) : Extent{};
    for (size_t j = 0; j < i && a.bytes; ++j) {
      const Extent b = session.buffers[j] ? extentOf(j) : Extent{};
      if (!b.bytes || a.buffer != b.buffer || a.offset >= b.offset + b.bytes ||
          b.offset >= a.offset + a.bytes)
        continue;
      const bool isState = session.tensor(0, j).state_output == static_cast<int32_t>(i - inputs);
      if (isState && session.buffers[i] == session.buffers[j])
        continue;
      nameTensor(session, i) << " overlaps ";
      nameTensor(session, j)
          << "; only a --state pair may share memory, and then from the same address";
      return CASTNN_INVALID_ARGUMENT;
    }
  }
  return CASTNN_OK;
}

/// The pair that a tensor is a side of, or null.
inline const State *pairOf(const Session &session, size_t index) {
  for (const State &pair : session.pairs())
    if (pair.input == index || pair.output == index)
      return &pair;
  return nullptr;
}

/// For host memory at `Session::buffers`.
template <typename Measure>
castnn_status checkHostBuffers(Session &session, const Measure &bytesOf) {
  for (size_t i = 0; i < session.tensorCount(); ++i) {
    const State *pair = session.buffers[i] ? nullptr : pairOf(session, i);
    if (session.buffers[i] || (pair && session.keeps(*pair)) || !bytesOf(i))
      continue;
    nameTensor(session, i) << " is null";
    if (pair)
      session.error << "; for the session's own state, both sides of the pair must be";
    return CASTNN_INVALID_ARGUMENT;
  }
  return checkOverlaps(session, [&](size_t i) {
    return Extent{nullptr, reinterpret_cast<uintptr_t>(session.buffers[i]), bytesOf(i)};
  });
}

inline castnn_status checkPlanBuffers(Session &session, size_t plan) {
  return checkHostBuffers(session, [&](size_t i) { return session.bytes(plan, i); });
}

/// On the buffers that are bound and checked.
inline castnn_status runPlan(Session &session, size_t plan) {
  ++session.runs;
  session.draws = 0;
  const Strings *strings = session.model->strings;
  return (strings ? strings->run : session.target->backend->run)(session, plan);
}

} // namespace CASTNN_NAMESPACE

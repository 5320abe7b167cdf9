// Checks the tensors of a run.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_shapes.h"

#include <string.h>

namespace CASTNN_NAMESPACE {

inline const char *typeName(int32_t dtype) {
  static constexpr char names[][15] = {
      "undefined",      "float32",  "uint8",        "int8",           "uint16",
      "int16",          "int32",    "int64",        "string",         "bool",
      "float16",        "float64",  "uint32",       "uint64",         "complex64",
      "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
      "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",     "float8e8m0",
      "uint2",          "int2"};
  return static_cast<uint32_t>(dtype) < sizeof names / sizeof *names ? names[dtype] : "unknown";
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
  const castnn_model_info &model = *session.bundle->info;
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

/// After `checkCounts`: checks types and shapes, and picks the plan.
inline castnn_status checkInputs(Session &session, const castnn_tensor *inputs, size_t &plan) {
  const castnn_model_info &model = *session.bundle->info;
  for (size_t i = 0; i < model.input_count; ++i) {
    const castnn_tensor_info &info = model.inputs[i];
    if (inputs[i].dtype != info.dtype) {
      nameTensor(session, i) << " has type " << typeName(inputs[i].dtype) << " (" << inputs[i].dtype
                             << "), and must have " << typeName(info.dtype) << " (" << info.dtype
                             << ")";
      return CASTNN_TYPE_MISMATCH;
    }
  }
  return selectPlan(session, inputs, plan);
}

inline void describeOutputs(const Session &session, size_t plan, castnn_tensor *outputs) {
  const castnn_model_info &model = *session.bundle->info;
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

/// Also checks capacities, and gives the outputs their types and shapes. Copies each `data` to
/// `Session::buffers` unread, so it may be a handle.
inline castnn_status bindTensors(Session &session, const castnn_tensor *inputs,
                                 castnn_tensor *outputs, size_t &plan) {
  CASTNN_TRY(checkInputs(session, inputs, plan));
  const size_t inputCount = session.bundle->info->input_count;
  for (size_t i = 0; i < session.tensorCount(); ++i) {
    const castnn_tensor &tensor = i < inputCount ? inputs[i] : outputs[i - inputCount];
    if (const size_t needed = session.bytes(plan, i); tensor.bytes < needed) {
      nameTensor(session, i) << " has " << tensor.bytes << " bytes, and needs " << needed;
      return CASTNN_BUFFER_TOO_SMALL;
    }
    session.buffers[i] = tensor.data;
  }
  describeOutputs(session, plan, outputs);
  return CASTNN_OK;
}

/// Where a tensor starts: in a device's buffer, or with null, in the host's memory.
struct Position {
  const void *buffer;
  uintptr_t offset;
};

/// Checks that no output overlaps another tensor, except a state that is exactly its input.
template <typename Locate>
castnn_status checkOverlaps(Session &session, size_t plan, const Locate &positionOf) {
  const size_t inputs = session.bundle->info->input_count;
  for (size_t i = inputs; i < session.tensorCount(); ++i) {
    const size_t bytes = session.bytes(plan, i);
    for (size_t j = 0; j < i && bytes; ++j) {
      const castnn_tensor_info &other = session.tensor(plan, j);
      const Position a = positionOf(i), b = positionOf(j);
      const size_t otherBytes = session.bytes(plan, j);
      const bool overlaps = otherBytes && a.buffer == b.buffer &&
                            a.offset < b.offset + otherBytes && b.offset < a.offset + bytes;
      const bool isState = other.state_output == static_cast<int32_t>(i - inputs);
      if (!overlaps || (isState && session.buffers[i] == session.buffers[j]))
        continue;
      nameTensor(session, i) << " overlaps ";
      nameTensor(session, j)
          << "; only a --state pair may share memory, and then from the same address";
      return CASTNN_INVALID_ARGUMENT;
    }
  }
  return CASTNN_OK;
}

/// For host memory at `Session::buffers`.
inline castnn_status checkHostBuffers(Session &session, size_t plan) {
  for (size_t i = 0; i < session.tensorCount(); ++i) {
    if (!session.buffers[i] && session.bytes(plan, i)) {
      nameTensor(session, i) << " is null";
      return CASTNN_INVALID_ARGUMENT;
    }
  }
  return checkOverlaps(session, plan, [&](size_t i) {
    return Position{nullptr, reinterpret_cast<uintptr_t>(session.buffers[i])};
  });
}

} // namespace CASTNN_NAMESPACE

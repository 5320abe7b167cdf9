// Checks the tensors of a run, and picks the plan for their shapes.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_backend.h"

namespace CASTNN_NAMESPACE {

constexpr int32_t maxRank = 8;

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

inline void printShape(Message &message, int32_t rank, const int64_t *dims) {
  if (rank < 0 || rank > maxRank) {
    message << "rank " << rank;
    return;
  }
  message << "[";
  for (int32_t i = 0; i < rank; ++i)
    message << (i ? ", " : "") << dims[i];
  message << "]";
}

/// Appends, for example, "input 'x'" to the error. Tensors are numbered as in `Session::buffers`.
inline Message &nameTensor(Session &session, size_t index) {
  const bool isInput = index < session.bundle->info->input_count;
  return session.error << (isInput ? "input '" : "output '") << session.tensor(0, index).name
                       << "'";
}

inline bool hasShape(const castnn_tensor &tensor, const castnn_tensor_info &info) {
  if (tensor.rank != info.rank)
    return false;
  for (int32_t i = 0; i < info.rank; ++i)
    if (tensor.dims[i] != info.dims[i])
      return false;
  return true;
}

/// The index of the first input that has another shape, or `count`.
inline size_t firstMismatch(const castnn_tensor *inputs, const castnn_tensor_info *infos,
                            size_t count) {
  size_t i = 0;
  while (i < count && hasShape(inputs[i], infos[i]))
    ++i;
  return i;
}

inline castnn_status selectPlan(Session &session, const castnn_tensor *inputs, size_t &plan) {
  const size_t count = session.bundle->info->input_count, plans = session.target->planCount;
  for (plan = 0; plan < plans; ++plan)
    if (firstMismatch(inputs, session.variant(plan).inputs, count) == count)
      return CASTNN_OK;

  Message &error = session.error;
  const castnn_tensor_info *infos = session.variant(0).inputs;
  if (plans == 1) {
    const size_t i = firstMismatch(inputs, infos, count);
    printShape(nameTensor(session, i) << " has shape ", inputs[i].rank, inputs[i].dims);
    printShape(error << ", and was compiled for ", infos[i].rank, infos[i].dims);
    return CASTNN_SHAPE_MISMATCH;
  }
  error << "the bundle was not compiled for";
  for (size_t i = 0; i < count; ++i)
    printShape(error << " " << infos[i].name << "=", inputs[i].rank, inputs[i].dims);
  error << "; it has:";
  for (size_t other = 0; other < plans; ++other) {
    infos = session.variant(other).inputs;
    error << "\n ";
    for (size_t i = 0; i < count; ++i)
      printShape(error << " " << infos[i].name << "=", infos[i].rank, infos[i].dims);
  }
  return CASTNN_SHAPE_MISMATCH;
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

/// After `checkCounts`: checks types, shapes and capacities, picks the plan, and gives the outputs
/// their types and shapes. Copies each `data` to `Session::buffers` unread, so it may be a handle.
inline castnn_status bindTensors(Session &session, const castnn_tensor *inputs,
                                 castnn_tensor *outputs, size_t &plan) {
  const castnn_model_info &model = *session.bundle->info;
  const size_t inputCount = model.input_count, outputCount = model.output_count;
  for (size_t i = 0; i < inputCount; ++i) {
    const castnn_tensor_info &info = model.inputs[i];
    if (inputs[i].dtype != info.dtype) {
      nameTensor(session, i) << " has type " << typeName(inputs[i].dtype) << " (" << inputs[i].dtype
                             << "), and must have " << typeName(info.dtype) << " (" << info.dtype
                             << ")";
      return CASTNN_TYPE_MISMATCH;
    }
  }
  CASTNN_TRY(selectPlan(session, inputs, plan));

  for (size_t i = 0; i < session.tensorCount(); ++i) {
    const castnn_tensor &tensor = i < inputCount ? inputs[i] : outputs[i - inputCount];
    if (const size_t needed = session.tensor(plan, i).max_bytes; tensor.bytes < needed) {
      nameTensor(session, i) << " has " << tensor.bytes << " bytes, and needs " << needed;
      return CASTNN_BUFFER_TOO_SMALL;
    }
    session.buffers[i] = tensor.data;
  }
  for (size_t i = 0; i < outputCount; ++i) {
    const castnn_tensor_info &info = session.variant(plan).outputs[i];
    outputs[i].dtype = info.dtype;
    outputs[i].rank = info.rank;
    for (int32_t d = 0; d < maxRank; ++d)
      outputs[i].dims[d] = info.dims[d];
  }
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
    const size_t bytes = session.tensor(plan, i).max_bytes;
    for (size_t j = 0; j < i && bytes; ++j) {
      const castnn_tensor_info &other = session.tensor(plan, j);
      const Position a = positionOf(i), b = positionOf(j);
      const bool overlaps = other.max_bytes && a.buffer == b.buffer &&
                            a.offset < b.offset + other.max_bytes && b.offset < a.offset + bytes;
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
    if (!session.buffers[i] && session.tensor(plan, i).max_bytes) {
      nameTensor(session, i) << " is null";
      return CASTNN_INVALID_ARGUMENT;
    }
  }
  return checkOverlaps(session, plan, [&](size_t i) {
    return Position{nullptr, reinterpret_cast<uintptr_t>(session.buffers[i])};
  });
}

} // namespace CASTNN_NAMESPACE

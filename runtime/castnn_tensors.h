// Checks the tensors of a run, and picks the plan for their shapes.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_backend.h"

namespace CASTNN_NAMESPACE {

constexpr int32_t maxRank = 8;

inline const char *typeName(int32_t dtype) {
  static constexpr char names[][14] = {
      "undefined",    "float32",    "uint8",        "int8",       "uint16",   "int16",
      "int32",        "int64",      "string",       "bool",       "float16",  "float64",
      "uint32",       "uint64",     "complex64",    "complex128", "bfloat16", "float8e4m3fn",
      "float8e4m3uz", "float8e5m2", "float8e5m2uz", "uint4",      "int4",     "float4e2m1",
      "float8e8m0",   "uint2",      "int2"};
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
    printShape(error << "input '" << infos[i].name << "' has shape ", inputs[i].rank,
               inputs[i].dims);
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

/// Checks counts, types, shapes and capacities, picks the plan, and gives the outputs their types
/// and shapes. Copies each `data` to `Session::buffers` unread, so it may be a device's handle.
inline castnn_status bindTensors(Session &session, const castnn_tensor *inputs, size_t inputCount,
                                 castnn_tensor *outputs, size_t outputCount, size_t &plan) {
  const castnn_model_info &model = *session.bundle->info;
  Message &error = session.error;
  if (inputCount != model.input_count || outputCount != model.output_count) {
    error << "got " << inputCount << " inputs and " << outputCount << " outputs; the model has "
          << model.input_count << " and " << model.output_count;
    return CASTNN_INVALID_ARGUMENT;
  }
  if ((inputCount && !inputs) || (outputCount && !outputs)) {
    error << "the array of inputs or of outputs is null";
    return CASTNN_INVALID_ARGUMENT;
  }
  for (size_t i = 0; i < inputCount; ++i) {
    const castnn_tensor_info &info = model.inputs[i];
    if (inputs[i].dtype != info.dtype) {
      error << "input '" << info.name << "' has type " << typeName(inputs[i].dtype) << " ("
            << inputs[i].dtype << "), and must have " << typeName(info.dtype) << " (" << info.dtype
            << ")";
      return CASTNN_TYPE_MISMATCH;
    }
  }
  if (const castnn_status status = selectPlan(session, inputs, plan))
    return status;

  const castnn_variant_info &variant = session.variant(plan);
  for (size_t i = 0; i < inputCount + outputCount; ++i) {
    const bool isInput = i < inputCount;
    const castnn_tensor &tensor = isInput ? inputs[i] : outputs[i - inputCount];
    const castnn_tensor_info &info = isInput ? variant.inputs[i] : variant.outputs[i - inputCount];
    if (tensor.bytes < info.max_bytes) {
      error << (isInput ? "input '" : "output '") << info.name << "' has " << tensor.bytes
            << " bytes, and needs " << info.max_bytes;
      return CASTNN_BUFFER_TOO_SMALL;
    }
    session.buffers[i] = tensor.data;
  }
  for (size_t i = 0; i < outputCount; ++i) {
    const castnn_tensor_info &info = variant.outputs[i];
    outputs[i].dtype = info.dtype;
    outputs[i].rank = info.rank;
    for (int32_t d = 0; d < maxRank; ++d)
      outputs[i].dims[d] = info.dims[d];
  }
  return CASTNN_OK;
}

/// Checks that the host memory at `Session::buffers` exists, and that no output overlaps another
/// buffer, except a state that is exactly its input.
inline castnn_status checkHostBuffers(Session &session, size_t plan) {
  const castnn_model_info &model = *session.bundle->info;
  const castnn_variant_info &variant = session.variant(plan);
  const size_t inputs = model.input_count;
  auto infoOf = [&](size_t i) -> const castnn_tensor_info & {
    return i < inputs ? variant.inputs[i] : variant.outputs[i - inputs];
  };
  for (size_t i = 0; i < inputs + model.output_count; ++i) {
    const castnn_tensor_info &info = infoOf(i);
    if (info.max_bytes == 0)
      continue;
    const auto start = reinterpret_cast<uintptr_t>(session.buffers[i]);
    if (!start) {
      session.error << (i < inputs ? "input '" : "output '") << info.name << "' is null";
      return CASTNN_INVALID_ARGUMENT;
    }
    for (size_t j = 0; i >= inputs && j < i; ++j) {
      const castnn_tensor_info &other = infoOf(j);
      const auto otherStart = reinterpret_cast<uintptr_t>(session.buffers[j]);
      const bool overlaps = other.max_bytes && start < otherStart + other.max_bytes &&
                            otherStart < start + info.max_bytes;
      const bool isState = other.state_output == static_cast<int32_t>(i - inputs);
      if (!overlaps || (isState && start == otherStart))
        continue;
      session.error << "output '" << info.name << "' overlaps "
                    << (j < inputs ? "input '" : "output '") << other.name
                    << "'; only a --state pair may share memory, and then from the same address";
      return CASTNN_INVALID_ARGUMENT;
    }
  }
  return CASTNN_OK;
}

} // namespace CASTNN_NAMESPACE

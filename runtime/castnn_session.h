// The life of a session: what the functions of a bundle's C API do.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_tensors.h"
#include "castnn_weights.h"

namespace CASTNN_NAMESPACE {

static_assert(sizeof(Session) <= sessionRoom);

/// Copies the fields that the caller's release knows. Returns what is wrong with them, or null.
inline const char *readOptions(const castnn_options *given, castnn_options &options) {
  options = {};
  options.size = sizeof options;
  if (!given)
    return nullptr;
  if (given->size < offsetof(castnn_options, threads) + sizeof given->threads)
    return "the options' size is not set; start from CASTNN_OPTIONS_INIT";
  // A size that ends inside a pointer must not leave half of one.
  const size_t known = smaller(given->size, sizeof options);
  memcpy(&options, given, known - (known % sizeof(void *)));
  options.threads = given->threads;
  if (options.threads < 0)
    return "the number of threads is negative";
  return nullptr;
}

inline size_t recordBytes(const Bundle &bundle) {
  return static_cast<size_t>(sessionRecordBytes(
      bundle.info->input_count + bundle.info->output_count, bundle.sizeCount, bundle.messageBytes));
}

inline bool isWanted(const Target &target, const castnn_options &options) {
  return !options.target || strcmp(options.target, target.name) == 0;
}

inline size_t backendBytes(const Target &target, const castnn_options &options) {
  const Backend *backend = target.backend;
  return backend && backend->workspaceBytes ? backend->workspaceBytes(backend->tables, options) : 0;
}

/// Enough for whichever target `createSession` takes.
inline size_t workspaceBytes(const Bundle &bundle, const castnn_options *given) {
  castnn_options options;
  if (readOptions(given, options))
    return 0;
  size_t most = 0;
  for (size_t i = 0; i < bundle.targetCount; ++i) {
    const Target &target = bundle.targets[i];
    const size_t bytes = isWanted(target, options) ? backendBytes(target, options) : 0;
    most = bytes > most ? bytes : most;
  }
  return static_cast<size_t>(callerWorkspaceBytes(recordBytes(bundle), most));
}

/// Puts an empty session into the caller's workspace if that has room, else on the heap.
inline Session *newSession(const Bundle &bundle, const castnn_options &options) {
  const size_t bytes = recordBytes(bundle);
  void *block = nullptr;
  unsigned char *record =
      options.workspace && options.workspace_bytes >= callerWorkspaceBytes(bytes, 0)
          ? alignPointer(options.workspace, cacheLine)
          : allocate(bytes, block);
  if (!record)
    return nullptr;
  auto *session = reinterpret_cast<Session *>(record);
  char *messages = reinterpret_cast<char *>(record + bytes) - (2 * bundle.messageBytes);
  *session = {};
  session->bundle = &bundle;
  session->buffers = reinterpret_cast<void **>(record + sessionRoom);
  session->sizes =
      reinterpret_cast<int32_t *>(record + sessionRoom + (session->tensorCount() * pointerRoom));
  session->error = Message(messages, bundle.messageBytes);
  session->passedOver = Message(messages + bundle.messageBytes, bundle.messageBytes);
  session->profile = options.profile;
  session->profileUser = options.profile_user;
  session->seed = options.seed;
  session->ownRecord = block;
  return session;
}

inline castnn_status provideWorkspace(Session &session, castnn_options options) {
  if (!options.workspace) {
    session.workspaceBytes = backendBytes(*session.target, options);
    session.workspace = allocate(session.workspaceBytes, session.ownWorkspace);
    if (session.workspace)
      return CASTNN_OK;
    session.error << "cannot allocate a workspace of " << session.workspaceBytes << " bytes";
    return CASTNN_OUT_OF_MEMORY;
  }
  // With no count asked for, one thread is enough, and the backend takes as many as fit.
  options.threads = options.threads ? options.threads : 1;
  const size_t record = recordBytes(*session.bundle);
  const uint64_t needed = callerWorkspaceBytes(record, backendBytes(*session.target, options));
  if (options.workspace_bytes < needed) {
    session.error << "the workspace has " << options.workspace_bytes << " bytes, and needs "
                  << needed;
    return CASTNN_BUFFER_TOO_SMALL;
  }
  session.workspace = alignPointer(options.workspace, cacheLine) + record;
  session.workspaceBytes =
      options.workspace_bytes - static_cast<size_t>(callerWorkspaceBytes(record, 0));
  return CASTNN_OK;
}

inline void closeTarget(Session &session) {
  if (session.state)
    session.target->backend->destroy(session);
  release(session.ownWorkspace, session.workspaceBytes);
  session.state = session.ownWorkspace = nullptr;
  session.target = nullptr;
}

inline castnn_status openTarget(Session &session, const Target &target,
                                const castnn_options &options) {
  if (!target.backend) {
    session.error << "the library was built for another architecture";
    return CASTNN_UNSUPPORTED_CPU;
  }
  session.target = &target;
  castnn_status status = provideWorkspace(session, options);
  if (status == CASTNN_OK)
    status = target.backend->create(session, options);
  if (status != CASTNN_OK)
    closeTarget(session);
  return status;
}

/// When no target works, the status is the last one's, and the message has every one's reason.
inline castnn_status openFirstTarget(Session &session, const castnn_options &options) {
  const Bundle &bundle = *session.bundle;
  Message &reasons = session.passedOver;
  castnn_status status = CASTNN_INVALID_ARGUMENT;
  for (size_t i = 0; i < bundle.targetCount; ++i) {
    const Target &target = bundle.targets[i];
    if (!isWanted(target, options))
      continue;
    status = openTarget(session, target, options);
    if (status != CASTNN_OK)
      reasons << (reasons.empty() ? "" : "\n") << target.name << ": " << session.error.text();
    session.error.clear();
    if (status == CASTNN_OK)
      return status;
  }
  session.error << reasons.text();
  if (reasons.empty()) {
    session.error << "the bundle has no target '" << options.target << "'; it has";
    for (size_t i = 0; i < bundle.targetCount; ++i)
      session.error << (i ? ", " : " ") << bundle.targets[i].name;
  }
  return status;
}

inline castnn_status createSession(const Bundle &bundle, const castnn_options *given,
                                   Session *&result) {
  castnn_options options;
  const char *mistake = readOptions(given, options);
  result = newSession(bundle, options);
  if (!result)
    return CASTNN_OUT_OF_MEMORY;
  if (mistake) {
    result->error << mistake;
    return CASTNN_INVALID_ARGUMENT;
  }
  CASTNN_TRY(loadWeights(*result, options));
  return openFirstTarget(*result, options);
}

inline void destroySession(Session *session) {
  if (!session)
    return;
  closeTarget(*session);
  if (session->mappedWeights)
    unmapFile(session->mappedWeights, session->mappedWeightBytes);
  release(session->ownRecord, recordBytes(*session->bundle));
}

inline castnn_status runPlan(Session &session, size_t plan) {
  CASTNN_TRY(checkHostBuffers(session, plan));
  ++session.runs;
  session.draws = 0;
  return session.target->backend->run(session, plan);
}

/// For a bundle with one set of shapes: `buffers` are the inputs and then the outputs.
inline castnn_status runBuffers(Session *session, const void *const *buffers) {
  if (!beginRun(session))
    return CASTNN_INVALID_ARGUMENT;
  for (size_t i = 0; i < session->tensorCount(); ++i)
    session->buffers[i] = const_cast<void *>(buffers[i]);
  if (const Ranges *ranges = session->ranges(0)) {
    for (size_t i = 0; i < session->bundle->info->input_count; ++i)
      setInputSizes(*session, i, session->tensor(0, i).rank, session->tensor(0, i).dims);
    ranges->workOut(session->sizes);
  }
  return runPlan(*session, 0);
}

inline castnn_status runTensors(Session *session, const castnn_tensor *inputs, size_t inputCount,
                                castnn_tensor *outputs, size_t outputCount) {
  if (!beginRun(session))
    return CASTNN_INVALID_ARGUMENT;
  CASTNN_TRY(checkCounts(*session, inputs, inputCount, outputs, outputCount));
  size_t plan = 0;
  CASTNN_TRY(bindTensors(*session, inputs, outputs, plan));
  CASTNN_TRY(runPlan(*session, plan));
  describeOutputs(*session, plan, outputs);
  return CASTNN_OK;
}

inline castnn_status outputShapes(Session *session, const castnn_tensor *inputs, size_t inputCount,
                                  castnn_tensor *outputs, size_t outputCount) {
  if (!beginRun(session))
    return CASTNN_INVALID_ARGUMENT;
  CASTNN_TRY(checkCounts(*session, inputs, inputCount, outputs, outputCount));
  size_t plan = 0;
  CASTNN_TRY(checkInputs(*session, inputs, plan));
  describeOutputs(*session, plan, outputs);
  for (size_t i = 0; i < outputCount; ++i)
    outputs[i].bytes = session->bytes(plan, inputCount + i);
  return CASTNN_OK;
}

inline castnn_range inputRange(const Bundle &bundle, size_t variant, size_t input, int32_t axis) {
  const castnn_model_info &model = *bundle.info;
  if (variant >= model.variant_count || input >= model.input_count || axis < 0 ||
      axis >= model.inputs[input].rank)
    return {0, -1, 1, -1};
  return rangeOf(bundle, variant, input, axis);
}

inline const char *errorText(const Session *session) {
  return session ? session->error.text() : "there is no session, or there was no memory for one";
}

inline const char *targetName(const Session *session) {
  return session && session->target ? session->target->name : "";
}

inline const char *passedOverText(const Session *session) {
  return session ? session->passedOver.text() : "";
}

} // namespace CASTNN_NAMESPACE

// The life of a session: what the functions of a bundle's C API do.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_tensors.h"
#include "castnn_weights.h"

namespace CASTNN_NAMESPACE {

static_assert(sizeof(Session) <= sessionRoom);
static_assert(sizeof(Progress) == progressRoom && sizeof(castnn_tensor) <= tensorRoom);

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
  return static_cast<size_t>(bundle.record.bytes());
}

inline bool isWanted(const Target &target, const castnn_options &options) {
  return !options.target || strcmp(options.target, target.name) == 0;
}

inline size_t backendBytes(const Target &target, const castnn_options &options) {
  const Backend *backend = target.backend;
  return backend && backend->workspaceBytes ? backend->workspaceBytes(backend->tables, options) : 0;
}

inline uint64_t hostStateBytes(const Bundle &bundle, const Target &target) {
  return target.backend && target.backend->workspaceBytes ? bundle.stateBytes : 0;
}

/// What a target takes of a caller's workspace.
inline uint64_t targetBytes(const Bundle &bundle, const Target &target,
                            const castnn_options &options) {
  return hostStateBytes(bundle, target) + backendBytes(target, options);
}

/// Enough for whichever target `createSession` takes.
inline size_t workspaceBytes(const Bundle &bundle, const castnn_options *given) {
  castnn_options options;
  if (readOptions(given, options))
    return 0;
  uint64_t most = 0;
  for (size_t i = 0; i < bundle.targetCount; ++i) {
    const Target &target = bundle.targets[i];
    const uint64_t bytes = isWanted(target, options) ? targetBytes(bundle, target, options) : 0;
    most = bytes > most ? bytes : most;
  }
  return saturated(callerWorkspaceBytes(recordBytes(bundle), most));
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
  const RecordLayout &layout = bundle.record;
  char *messages = reinterpret_cast<char *>(record + layout.messagesOffset());
  const auto messageBytes = static_cast<size_t>(layout.messageBytes);
  *session = {};
  session->bundle = &bundle;
  session->model = bundle.models;
  session->progress = reinterpret_cast<Progress *>(record + sessionRoom);
  for (size_t i = 0; i < layout.progressCount; ++i)
    session->progress[i] = {};
  session->tensors = reinterpret_cast<castnn_tensor *>(record + layout.tensorsOffset());
  session->buffers = reinterpret_cast<void **>(record + layout.buffersOffset());
  session->sizes = reinterpret_cast<int32_t *>(record + layout.sizesOffset());
  session->error = Message(messages, messageBytes);
  session->passedOver = Message(messages + messageBytes, messageBytes);
  session->profile = options.profile;
  session->profileUser = options.profile_user;
  session->seed = options.seed;
  session->ownRecord = block;
  return session;
}

inline castnn_status allocateWorkspace(Session &session, const castnn_options &options) {
  session.workspaceBytes = backendBytes(*session.target, options);
  session.workspace = allocate(session.workspaceBytes, session.ownWorkspace);
  if (!session.workspace) {
    session.error << "cannot allocate a workspace of " << session.workspaceBytes << " bytes";
    return CASTNN_OUT_OF_MEMORY;
  }
  const uint64_t stateBytes = hostStateBytes(*session.bundle, *session.target);
  if (stateBytes == 0)
    return CASTNN_OK;
  session.stateMemory = allocateZeros(stateBytes, session.ownStates);
  if (session.stateMemory)
    return CASTNN_OK;
  session.error << "cannot allocate " << stateBytes << " bytes for the caches and states";
  return CASTNN_OUT_OF_MEMORY;
}

inline castnn_status divideWorkspace(Session &session, castnn_options options) {
  // With no count asked for, one thread is enough, and the backend takes as many as fit.
  options.threads = options.threads ? options.threads : 1;
  const size_t record = recordBytes(*session.bundle);
  const uint64_t needed =
      callerWorkspaceBytes(record, targetBytes(*session.bundle, *session.target, options));
  if (options.workspace_bytes < needed) {
    session.error << "the workspace has " << options.workspace_bytes << " bytes, and needs "
                  << needed;
    return CASTNN_BUFFER_TOO_SMALL;
  }
  const auto stateBytes = static_cast<size_t>(hostStateBytes(*session.bundle, *session.target));
  unsigned char *start = alignPointer(options.workspace, cacheLine) + record;
  if (stateBytes)
    session.stateMemory = static_cast<unsigned char *>(memset(start, 0, stateBytes));
  session.workspace = start + stateBytes;
  session.workspaceBytes =
      options.workspace_bytes - static_cast<size_t>(callerWorkspaceBytes(record, stateBytes));
  return CASTNN_OK;
}

inline void closeTarget(Session &session) {
  if (session.state)
    session.target->backend->destroy(session);
  release(session.ownWorkspace, session.workspaceBytes);
  releaseZeros(session.ownStates);
  session.state = session.ownWorkspace = session.ownStates = session.stateMemory = nullptr;
  session.target = nullptr;
}

inline castnn_status openTarget(Session &session, const Target &target,
                                const castnn_options &options) {
  if (!target.backend) {
    session.error << "the library was built for another architecture";
    return CASTNN_UNSUPPORTED_CPU;
  }
  session.target = &target;
  castnn_status status =
      options.workspace ? divideWorkspace(session, options) : allocateWorkspace(session, options);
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

/// These three are for a model with no state; the others have theirs in castnn_streaming.h and
/// castnn_decoder.h.
inline castnn_status runBuffers(Session *session, const void *const *buffers) {
  if (!beginRun(session))
    return CASTNN_INVALID_ARGUMENT;
  bindBuffers(*session, buffers);
  CASTNN_TRY(checkPlanBuffers(*session, 0));
  return runPlan(*session, 0);
}

inline castnn_status runTensors(Session *session, const castnn_tensor *inputs, size_t inputCount,
                                castnn_tensor *outputs, size_t outputCount) {
  if (!beginRun(session))
    return CASTNN_INVALID_ARGUMENT;
  CASTNN_TRY(checkCounts(*session, inputs, inputCount, outputs, outputCount));
  size_t plan = 0;
  CASTNN_TRY(bindTensors(*session, inputs, outputs, plan));
  CASTNN_TRY(checkPlanBuffers(*session, plan));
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

inline castnn_range inputRange(const Model &model, size_t variant, size_t input, int32_t axis) {
  const castnn_model_info &info = *model.info;
  if (variant >= info.variant_count || input >= info.input_count || axis < 0 ||
      axis >= info.inputs[input].rank)
    return {0, -1, 1, -1};
  return rangeOf(model, variant, input, axis);
}

inline castnn_string metadataValue(const castnn_model_metadata &metadata, const char *key) {
  for (size_t i = 0; key && i < metadata.property_count; ++i)
    if (const castnn_key_value &entry = metadata.properties[i];
        entry.key.size == strlen(key) && strcmp(entry.key.data, key) == 0)
      return entry.value;
  return {nullptr, 0};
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

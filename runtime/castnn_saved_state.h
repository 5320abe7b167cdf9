// Saves what a session keeps for a model, restores it and resets it.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_checksum.h"
#include "castnn_tensors.h"

namespace CASTNN_NAMESPACE {

/// The model's entries of `Session::progress` follow, then the part of each state that counts, and
/// then zeros up to a multiple of 64 bytes. All is little-endian.
struct SavedHeader {
  char magic[16] = "castnn state";
  uint64_t version = 1;
  uint64_t identity = 0;
  /// These two cover the header as well, with a checksum of 0.
  uint64_t bytes = 0, checksum = 0;
  uint64_t reserved[2] = {};
};
static_assert(sizeof(SavedHeader) == Checksum::stripeBytes);

inline size_t progressBytes(const Model &model) {
  return (model.decoder ? 1 : model.states.count) * sizeof(Progress);
}

/// What is saved of a state: the first `bytes` of each of its `rows`.
struct SavedPart {
  uint64_t rows, bytes;
};

/// `length` counts only for a decoder.
inline SavedPart savedPart(const Model &model, const State &state, int64_t length) {
  if (state.kind == State::Cache)
    return {state.rows, static_cast<uint64_t>(length) * state.tokenBytes};
  return {1, model.decoder && length == 0 ? 0 : state.bytes};
}

inline uint64_t savedBytes(const Model &model, int64_t length) {
  uint64_t bytes = sizeof(SavedHeader) + progressBytes(model);
  for (const State &state : model.states) {
    const SavedPart part = savedPart(model, state, length);
    bytes += part.rows * part.bytes;
  }
  return alignUp(bytes, Checksum::stripeBytes);
}

/// Calls `move` for each row that is saved, with its place in the state and in the saved bytes.
/// A state that no run has written has no rows to move, and stays zeros there.
template <typename Move>
castnn_status forEachSavedRow(const Session &session, const Move &move) {
  const Model &model = *session.model;
  uint64_t position = sizeof(SavedHeader) + progressBytes(model);
  for (const State &state : model.states) {
    const int64_t count =
        (model.decoder ? session.progress[model.firstProgress] : session.progressOf(state)).count;
    const SavedPart part = savedPart(model, state, count);
    for (uint64_t row = 0; row < part.rows; ++row, position += part.bytes)
      if (count != 0)
        CASTNN_TRY(move(startOf(state, count), row * (state.bytes / part.rows), part.bytes,
                        static_cast<size_t>(position)));
  }
  return CASTNN_OK;
}

inline uint64_t checksumOf(SavedHeader header, const unsigned char *saved) {
  header.checksum = 0;
  return Checksum()
      .add(&header, sizeof header)
      .add(saved + sizeof header, static_cast<size_t>(header.bytes) - sizeof header)
      .value();
}

inline size_t stateBytes(const Session *session, size_t number) {
  if (!session || !session->target)
    return 0;
  const Model &model = session->bundle->models[number];
  return static_cast<size_t>(savedBytes(model, session->progress[model.firstProgress].count));
}

inline castnn_status resetState(Session *session) {
  if (!beginRun(session))
    return CASTNN_INVALID_ARGUMENT;
  memset(session->progress + session->model->firstProgress, 0, progressBytes(*session->model));
  return CASTNN_OK;
}

inline castnn_status checkStateBuffer(Session &session, const void *buffer, size_t bytes,
                                      uint64_t needed) {
  if (!buffer) {
    session.error << "the buffer for the state is null";
    return CASTNN_INVALID_ARGUMENT;
  }
  if (bytes >= needed)
    return CASTNN_OK;
  session.error << "the buffer has " << bytes << " bytes, and the state takes " << needed;
  return CASTNN_BUFFER_TOO_SMALL;
}

inline castnn_status saveState(Session *session, void *buffer, size_t bytes) {
  if (!beginRun(session))
    return CASTNN_INVALID_ARGUMENT;
  const Model &model = *session->model;
  const Progress *progress = session->progress + model.firstProgress;
  SavedHeader header;
  header.identity = model.identity;
  header.bytes = savedBytes(model, progress->count);
  CASTNN_TRY(checkStateBuffer(*session, buffer, bytes, header.bytes));

  auto *saved = static_cast<unsigned char *>(memset(buffer, 0, static_cast<size_t>(header.bytes)));
  memcpy(saved + sizeof header, progress, progressBytes(model));
  auto read = [&](uint64_t start, uint64_t at, uint64_t count, size_t position) {
    return session->target->backend->readState(*session, start, at, count, saved + position);
  };
  CASTNN_TRY(forEachSavedRow(*session, read));
  header.checksum = checksumOf(header, saved);
  memcpy(saved, &header, sizeof header);
  return CASTNN_OK;
}

inline castnn_status checkSavedState(Session &session, const unsigned char *saved, size_t bytes) {
  auto refuse = [&](const char *why) -> castnn_status {
    session.error << why;
    return CASTNN_INVALID_ARGUMENT;
  };
  const Model &model = *session.model;
  const SavedHeader expected;
  SavedHeader header;
  Progress first = {};
  CASTNN_TRY(checkStateBuffer(session, saved, bytes, 0));
  if (bytes < sizeof header + sizeof first) {
    session.error << "the buffer has " << bytes << " bytes, too few for any saved state";
    return CASTNN_BUFFER_TOO_SMALL;
  }
  memcpy(&header, saved, sizeof header);
  memcpy(&first, saved + sizeof header, sizeof first);
  if (memcmp(header.magic, expected.magic, sizeof header.magic) != 0)
    return refuse("the buffer holds no saved state");
  if (header.version != expected.version || header.identity != model.identity)
    return refuse("the state was saved by another model or bundle");
  constexpr const char *damaged = "the saved state is damaged";
  if (first.count < 0 || (model.decoder && first.count > model.decoder->capacity) ||
      header.bytes != savedBytes(model, first.count))
    return refuse(damaged);
  CASTNN_TRY(checkStateBuffer(session, saved, bytes, header.bytes));
  if (header.checksum != checksumOf(header, saved))
    return refuse(damaged);
  return CASTNN_OK;
}

inline castnn_status restoreState(Session *session, const void *buffer, size_t bytes) {
  if (!beginRun(session))
    return CASTNN_INVALID_ARGUMENT;
  const auto *saved = static_cast<const unsigned char *>(buffer);
  CASTNN_TRY(checkSavedState(*session, saved, bytes));
  Progress *progress = session->progress + session->model->firstProgress;
  memcpy(progress, saved + sizeof(SavedHeader), progressBytes(*session->model));
  auto write = [&](uint64_t start, uint64_t at, uint64_t count, size_t position) {
    return session->target->backend->writeState(*session, start, at, count, saved + position);
  };
  const castnn_status status = forEachSavedRow(*session, write);
  if (status != CASTNN_OK) {
    memset(progress, 0, progressBytes(*session->model));
    session->error << "; the state has been reset";
  }
  return status;
}

} // namespace CASTNN_NAMESPACE

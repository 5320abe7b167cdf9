// Kernels know a string by its id. This turns a run's strings into ids, and its results back.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_dictionary.h"
#include "castnn_shapes.h"

namespace CASTNN_NAMESPACE {

/// The ids of one run. A string of the dictionary has its own. The others are -1, -2 and so on, and
/// equal ones share an id, so that kernels may compare them and pass them on.
class StringIds {
public:
  /// `room` has `stringRoom` bytes for each of the run's `count` strings.
  StringIds(Dictionary known, unsigned char *room, size_t count)
      : known(known), unknown(reinterpret_cast<const castnn_string **>(room)),
        slots(reinterpret_cast<int32_t *>(unknown + count)), slotCount(2 * count),
        nextIds(slots + slotCount) {
    static_assert(sizeof(void *) + (3 * sizeof(int32_t)) <= stringRoom);
  }

  int32_t *encode(const castnn_string *strings, size_t count) {
    int32_t *ids = nextIds;
    for (size_t i = 0; i < count; ++i) {
      const uint32_t hash = hashOf(strings[i]);
      const int32_t id = known.find(strings[i], hash);
      *nextIds++ = id >= 0 ? id : idOfUnknown(strings[i], hash);
    }
    return ids;
  }

  /// Replaces the ids at the start of `buffer`. From the last, each string covers only spent ids.
  void decode(unsigned char *buffer, size_t count) const {
    while (count-- > 0) {
      int32_t id = 0;
      memcpy(&id, buffer + (count * sizeof id), sizeof id);
      const castnn_string text = id >= 0 ? known[static_cast<size_t>(id)] : *unknown[-1 - id];
      memcpy(buffer + (count * sizeof text), &text, sizeof text);
    }
  }

private:
  int32_t idOfUnknown(const castnn_string &text, uint32_t hash) {
    if (unknownCount == 0)
      memset(slots, 0, slotCount * sizeof *slots);
    size_t slot = firstSlot(hash, slotCount);
    while (slots[slot] != 0 && !areEqual(*unknown[-1 - slots[slot]], text))
      slot = nextSlot(slot, slotCount);
    if (slots[slot] == 0) {
      unknown[unknownCount++] = &text;
      slots[slot] = -unknownCount;
    }
    return slots[slot];
  }

  Dictionary known;
  const castnn_string **unknown;
  int32_t unknownCount = 0;
  /// A hash table of the unknown strings' ids.
  int32_t *slots;
  size_t slotCount;
  int32_t *nextIds;
};

/// In a tensor of the current run; 0 if it holds numbers.
inline size_t stringCount(const Session &session, size_t plan, size_t index) {
  const bool holdsStrings = session.tensor(plan, index).dtype == CASTNN_STRING;
  return holdsStrings ? session.bytes(plan, index) / sizeof(castnn_string) : 0;
}

inline castnn_status checkStrings(Session &session, size_t input, size_t count) {
  const auto *strings = static_cast<const castnn_string *>(session.buffers[input]);
  for (size_t i = 0; i < count; ++i)
    if (!strings[i].data && strings[i].size != 0) {
      nameTensor(session, input) << ": string " << i << " is null, but has a size";
      return CASTNN_INVALID_ARGUMENT;
    }
  return CASTNN_OK;
}

inline castnn_status runWithStrings(Session &session, size_t plan) {
  const size_t inputs = session.info().input_count;
  size_t total = 0;
  for (size_t i = 0; i < inputs; ++i) {
    CASTNN_TRY(checkStrings(session, i, stringCount(session, plan, i)));
    total += stringCount(session, plan, i);
  }
  const uint64_t dictionary = session.model->strings->dictionaries[session.variantOf(plan)];
  auto *record = reinterpret_cast<unsigned char *>(&session);
  StringIds ids(Dictionary(session.weights + dictionary),
                record + session.bundle->record.stringsOffset(), total);
  for (size_t i = 0; i < inputs; ++i)
    if (const size_t count = stringCount(session, plan, i))
      session.buffers[i] =
          ids.encode(static_cast<const castnn_string *>(session.buffers[i]), count);
  CASTNN_TRY(session.target->backend->run(session, plan));
  for (size_t i = inputs; i < session.tensorCount(); ++i)
    ids.decode(static_cast<unsigned char *>(session.buffers[i]), stringCount(session, plan, i));
  return CASTNN_OK;
}

} // namespace CASTNN_NAMESPACE

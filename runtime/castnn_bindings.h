// The steps that the host takes between launches: sizes that the data decides, and random keys.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_backend.h"
#include "castnn_random.h"

namespace CASTNN_NAMESPACE {

inline castnn_status workOutAfter(Session &session, const Binding &binding) {
  const char *reason = binding.workOut(session.sizes);
  if (!reason)
    return CASTNN_OK;
  session.error << "the model is not valid for this data: " << reason;
  return CASTNN_INVALID_VALUE;
}

inline castnn_status takeSize(Session &session, size_t plan, size_t number, int64_t size) {
  const Binding &binding = session.ranges(plan)->bindings[number];
  if (size >= binding.low && size <= binding.high) {
    session.sizes[binding.slot] = static_cast<int32_t>(size);
    return workOutAfter(session, binding);
  }
  session.error << "node '" << binding.node << "': ";
  if (size < binding.low || !binding.bounded) {
    session.error << "the data gives " << size << " for a size that must be in " << binding.low
                  << ".." << binding.high;
    return CASTNN_INVALID_VALUE;
  }
  session.error << "a size of '" << binding.bounded << "' has reached " << size
                << ", which is past " << binding.high
                << "; compile the model with a larger --bound";
  return CASTNN_BOUND_EXCEEDED;
}

inline castnn_status drawKey(Session &session, size_t plan, size_t number) {
  const Binding &binding = session.ranges(plan)->bindings[number];
  const RandomKey key = randomKey(session.seed, session.runs, session.draws++);
  session.sizes[binding.slot] = key.low;
  session.sizes[binding.slot + 1] = key.high;
  return workOutAfter(session, binding);
}

} // namespace CASTNN_NAMESPACE

// Decides which buffer each input and output of a run is in, and moves them there and back.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_backend.h"
#include "castnn_opencl_memory.h"

namespace CASTNN_NAMESPACE::cl {

class RunTensors {
public:
  RunTensors(const Session &session, const Connection &connection, Memory &memory,
             const Tables &tables)
      : session(session), connection(connection), memory(memory), tables(tables) {}

  [[nodiscard]] bool initialize() {
    const size_t plans = session.bundle->planCount();
    if (!handles.allocate(static_cast<size_t>(session.bundle->record.tensorCount)) ||
        !used.allocate(plans * handles.size()))
      return false;
    memory.useTensors(handles.begin());
    const Step *step = tables.steps;
    for (size_t plan = 0; plan < plans; ++plan)
      for (const Step *end = tables.steps + step->end; step != end; ++step)
        for (uint32_t i = 0; i < step->argumentCount; ++i)
          if (const Argument argument = tables.arguments[step->firstArgument + i];
              memory.isTensor(argument))
            used[(plan * handles.size()) + argument.region] = true;
    return true;
  }

  /// Starts a run on `Session::buffers`, which are the caller's handles or else host memory.
  void bind(bool areHandles) {
    bool hasHandles = areHandles;
    for (size_t i = 0; i < handles.size(); ++i)
      handles[i] = areHandles && i < session.tensorCount() ? session.buffers[i] : nullptr;
    for (const State &pair : pairs()) {
      if (!session.keeps(pair))
        continue;
      const int64_t runs = session.progressOf(pair).count;
      handles[pair.input] = memory.stateAt(startOf(pair, runs));
      handles[pair.output] = memory.stateAt(startOf(pair, runs + 1));
      hasHandles = true;
    }
    // A caller's handle may be a new buffer at an old address, so it is never taken as unchanged.
    if (hasHandles || hadHandles)
      ++changes;
    hadHandles = hasHandles;
  }

  /// Changes whenever a tensor may be in another buffer.
  uint64_t version() const { return changes; }

  castnn_status upload(size_t plan) const {
    const bool *isUsed = &used[(session.model->firstPlan + plan) * handles.size()];
    for (uint32_t i = 0; i < session.info().input_count; ++i)
      if (session.buffers[i] && (isUsed[i] || session.tensor(plan, i).state_output >= 0))
        CASTNN_TRY(memory.write({i, 0}, session.storedBytes(plan, i), session.buffers[i]));
    return CASTNN_OK;
  }

  castnn_status download(size_t plan) const {
    for (auto i = static_cast<uint32_t>(session.info().input_count); i < session.tensorCount(); ++i)
      if (session.buffers[i])
        CASTNN_TRY(memory.read({i, 0}, session.storedBytes(plan, i), session.buffers[i]));
    return CASTNN_OK;
  }

  /// If so, the run cannot start over.
  bool overwritesInput() const {
    for (const State &pair : pairs())
      if (isOneBuffer(pair))
        return true;
    return false;
  }

  /// Has the run read a copy of each input that it would overwrite.
  castnn_status separatePairs(size_t plan) {
    for (const State &pair : pairs()) {
      if (!isOneBuffer(pair))
        continue;
      handles[pair.input] = nullptr;
      CASTNN_TRY(copy(pair.output, pair.input, plan));
    }
    return CASTNN_OK;
  }

  /// Comes before each attempt at a plan.
  castnn_status fillInPlaceOutputs(size_t plan) const {
    for (const State &pair : pairs())
      if (pair.kind == State::InPlace && !isOneBuffer(pair))
        CASTNN_TRY(copy(pair.input, pair.output, plan));
    return CASTNN_OK;
  }

private:
  StateList pairs() const { return keepsStates ? session.pairs() : StateList{}; }

  bool isOneBuffer(const State &pair) const {
    return handles[pair.input] && handles[pair.input] == handles[pair.output];
  }

  castnn_status copy(uint32_t from, uint32_t to, size_t plan) const {
    return connection.copy(memory.resolve({from, 0}).buffer, memory.resolve({to, 0}).buffer,
                           session.bytes(plan, from));
  }

  const Session &session;
  const Connection &connection;
  Memory &memory;
  const Tables &tables;
  /// For each tensor, a caller's buffer or a state's; null for the session's usual one.
  Array<void *> handles;
  /// For each plan of the target and each tensor, whether any step names it.
  Array<bool> used;
  uint64_t changes = 0;
  bool hadHandles = false;
};

} // namespace CASTNN_NAMESPACE::cl

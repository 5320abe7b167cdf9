// Runs a decoder: cuts the tokens of a run into steps that its plans can take, and counts them.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_random.h"
#include "castnn_system.h"
#include "castnn_tensors.h"

namespace CASTNN_NAMESPACE {

class DecoderRun {
public:
  DecoderRun(Session &session, const castnn_tensor *inputs)
      : session(session), decoder(*session.model->decoder), inputs(inputs),
        progress(session.progress[session.model->firstProgress]),
        inputCount(session.info().input_count) {}

  /// Checks the inputs and every step, and runs none.
  castnn_status measure() {
    CASTNN_TRY(checkTypes(session, inputs));
    CASTNN_TRY(countTokens());
    for (size_t i = 0; i < session.tensorCount(); ++i)
      neededBytes(i) = 0;
    for (int64_t done = 0; done < tokens; done += step.tokens) {
      CASTNN_TRY(chooseStep(done));
      for (size_t i = 0; i < session.tensorCount(); ++i) {
        const size_t bytes = session.bytes(step.plan, i);
        if (decoder.isPerToken[i])
          neededBytes(i) = saturated(uint64_t{neededBytes(i)} + bytes);
        else if (bytes > neededBytes(i))
          neededBytes(i) = bytes;
      }
    }
    return checkFixedSizes();
  }

  /// After `measure`.
  size_t &neededBytes(size_t index) const { return session.tensors[index].bytes; }

  /// After `measure`.
  castnn_status run(const castnn_tensor *outputs) {
    const uint64_t runsBefore = session.runs;
    castnn_status status = startOver;
    while (status == startOver) {
      session.runs = runsBefore;
      CASTNN_TRY(bind(outputs));
      CASTNN_TRY(prepareRewritten());
      status = runSteps();
      if (status != CASTNN_OK)
        CASTNN_TRY(restoreRewritten());
    }
    if (status == CASTNN_OK)
      progress = {progress.count + tokens, fixedKey};
    return status;
  }

  /// After `measure` or `run`.
  void describe(castnn_tensor *outputs) const {
    describeOutputs(session, step.plan, outputs);
    for (size_t i = inputCount; i < session.tensorCount(); ++i)
      if (decoder.isPerToken[i])
        outputs[i - inputCount].dims[1] = tokens;
  }

private:
  struct DecoderStep {
    size_t plan;
    int64_t tokens;
  };

  castnn_status countTokens() {
    size_t first = 0;
    while (!decoder.isPerToken[first])
      ++first;
    tokens = inputs[first].rank == session.tensor(0, first).rank ? inputs[first].dims[1] : 0;
    if (tokens > decoder.capacity - progress.count) {
      session.error << "the session holds " << progress.count << " tokens, and " << tokens
                    << " more would pass its capacity of " << decoder.capacity
                    << "; truncate it, or compile the model with a larger --kv-cache";
      return CASTNN_BOUND_EXCEEDED;
    }
    for (size_t plan = 0; plan < session.model->planCount; ++plan)
      if (suits(session, plan, inputs))
        return CASTNN_OK;
    explainMismatch(session, inputs);
    return CASTNN_SHAPE_MISMATCH;
  }

  size_t lengthSlot() const {
    return (session.tensorCount() * maxRank) + session.info().output_count;
  }

  /// Fills the table of sizes. Returns why the model is not valid for the step, or null.
  const char *workOut(DecoderStep candidate, int64_t length) const {
    for (size_t i = 0; i < inputCount; ++i) {
      setInputSizes(session, i, inputs[i].rank, inputs[i].dims);
      if (decoder.isPerToken[i])
        session.sizes[(i * maxRank) + 1] = static_cast<int32_t>(candidate.tokens);
    }
    session.sizes[lengthSlot()] = static_cast<int32_t>(length);
    return session.ranges(candidate.plan)->workOut(session.sizes);
  }

  /// The longest step that a plan has for `wanted` tokens, be it valid or not.
  DecoderStep stepOf(size_t plan, int64_t wanted) const {
    const castnn_range &range = decoder.phases[session.variantOf(plan)].tokens;
    return {plan, smaller(wanted, range.high) / range.step * range.step};
  }

  /// Takes the first of the plans that get furthest, and leaves its sizes in the table.
  castnn_status chooseStep(int64_t done) {
    const int64_t length = progress.count + done, wanted = tokens - done;
    step = {};
    for (size_t plan = 0; plan < session.model->planCount; ++plan) {
      const Phase &phase = decoder.phases[session.variantOf(plan)];
      const DecoderStep candidate = stepOf(plan, wanted);
      if (candidate.tokens <= step.tokens || !isWithin(phase.tokens, candidate.tokens) ||
          !isWithin(phase.length, length) || !suits(session, plan, inputs) ||
          workOut(candidate, length))
        continue;
      step = candidate;
      if (step.tokens == wanted)
        return CASTNN_OK;
    }
    if (step.tokens == 0)
      return explainNoStep(length, wanted);
    workOut(step, length);
    return CASTNN_OK;
  }

  /// A plan's requirements also say why its ranges start where they do.
  castnn_status explainNoStep(int64_t length, int64_t wanted) const {
    const char *reason = nullptr;
    for (size_t plan = 0; plan < session.model->planCount && !reason; ++plan)
      if (suits(session, plan, inputs))
        reason = workOut(stepOf(plan, wanted), length);
    session.error << "the model is not valid for";
    printInputShapes(session, inputs);
    session.error << " after " << length
                  << " tokens: " << (reason ? reason : "it has no plan for that many");
    return CASTNN_SHAPE_MISMATCH;
  }

  castnn_status checkFixedSizes() {
    for (size_t i = 1; i <= decoder.fixedCount; ++i)
      fixedKey = splitMix(fixedKey + static_cast<uint64_t>(session.sizes[lengthSlot() + i]));
    if (progress.count == 0 || fixedKey == progress.shapeKey)
      return CASTNN_OK;
    session.error << "the session's " << progress.count << " tokens came with other sizes than";
    printInputShapes(session, inputs);
    session.error << "; only the number of tokens may change, unless you truncate it to 0 first";
    return CASTNN_SHAPE_MISMATCH;
  }

  castnn_status bind(const castnn_tensor *outputs) const {
    for (size_t i = 0; i < session.tensorCount(); ++i)
      CASTNN_TRY(bindTensor(session, i, i < inputCount ? inputs[i] : outputs[i - inputCount],
                            neededBytes(i)));
    return checkHostBuffers(session, [&](size_t i) { return neededBytes(i); });
  }

  castnn_status runSteps() {
    for (int64_t done = 0; done < tokens; done += step.tokens) {
      CASTNN_TRY(chooseStep(done));
      CASTNN_TRY(runPlan(session, step.plan));
      for (size_t i = 0; i < session.tensorCount(); ++i)
        if (decoder.isPerToken[i])
          session.buffers[i] =
              static_cast<char *>(session.buffers[i]) + session.bytes(step.plan, i);
    }
    return CASTNN_OK;
  }

  /// The other states need no care: a run writes only what does not count until it has succeeded.
  castnn_status prepareRewritten() const {
    const Backend &backend = *session.target->backend;
    for (const State &state : session.model->states)
      if (state.kind == State::Rewritten)
        CASTNN_TRY(progress.count == 0
                       ? backend.writeState(session, state.offset, 0, state.bytes, nullptr)
                       : backend.copyState(session, state.offset, state.spare, state.bytes));
    return CASTNN_OK;
  }

  castnn_status restoreRewritten() const {
    for (const State &state : session.model->states) {
      if (state.kind != State::Rewritten || progress.count == 0)
        continue;
      if (const castnn_status status =
              session.target->backend->copyState(session, state.spare, state.offset, state.bytes)) {
        progress = {};
        session.error << "; the session has lost its tokens";
        return status;
      }
    }
    return CASTNN_OK;
  }

  Session &session;
  const Decoder &decoder;
  const castnn_tensor *inputs;
  Progress &progress;
  size_t inputCount;
  /// Of the whole run.
  int64_t tokens = 0;
  uint64_t fixedKey = 0;
  /// The one whose sizes are in the table.
  DecoderStep step = {};
};

namespace decoding {

inline castnn_status runTensors(Session *session, const castnn_tensor *inputs, size_t inputCount,
                                castnn_tensor *outputs, size_t outputCount) {
  if (!beginRun(session))
    return CASTNN_INVALID_ARGUMENT;
  CASTNN_TRY(checkCounts(*session, inputs, inputCount, outputs, outputCount));
  DecoderRun run(*session, inputs);
  CASTNN_TRY(run.measure());
  CASTNN_TRY(run.run(outputs));
  run.describe(outputs);
  return CASTNN_OK;
}

inline castnn_status outputShapes(Session *session, const castnn_tensor *inputs, size_t inputCount,
                                  castnn_tensor *outputs, size_t outputCount) {
  if (!beginRun(session))
    return CASTNN_INVALID_ARGUMENT;
  CASTNN_TRY(checkCounts(*session, inputs, inputCount, outputs, outputCount));
  DecoderRun run(*session, inputs);
  CASTNN_TRY(run.measure());
  run.describe(outputs);
  for (size_t i = 0; i < outputCount; ++i)
    outputs[i].bytes = run.neededBytes(inputCount + i);
  return CASTNN_OK;
}

inline int64_t length(const Session *session, size_t model) {
  return session ? session->progress[session->bundle->models[model].firstProgress].count : 0;
}

inline castnn_status truncate(Session *session, int64_t tokens) {
  if (!beginRun(session))
    return CASTNN_INVALID_ARGUMENT;
  int64_t &held = session->progress[session->model->firstProgress].count;
  if (tokens < 0 || tokens > held) {
    session->error << "cannot truncate to " << tokens << " tokens: the session holds " << held;
    return CASTNN_INVALID_ARGUMENT;
  }
  for (const State &state : session->model->states) {
    if (state.kind != State::Rewritten || tokens == 0 || tokens == held)
      continue;
    session->error << "cannot truncate to " << tokens << " tokens: every run replaces '"
                   << state.name << "'; truncate to 0, or restore a state that you saved";
    return CASTNN_INVALID_ARGUMENT;
  }
  held = tokens;
  return CASTNN_OK;
}

} // namespace decoding
} // namespace CASTNN_NAMESPACE

// The tables that describe a bundle, the session, and the interface of the code that runs plans.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_api.h"
#include "castnn_kernel.h"
#include "castnn_layout.h"
#include "castnn_message.h"

namespace CASTNN_NAMESPACE {

struct Session;

/// Not an error yet: a device has refused a kernel after work that may have overwritten its own
/// operands, so only the whole run can be repeated. Each time the device has one variant fewer.
constexpr castnn_status startOver = -2;

/// Runs the plans of one target. A `plan` is an index among those of `Session::model`.
/// A function that fails says why in `Session::error`, which it finds empty.
struct Backend {
  /// The backend's own description of its plans.
  const void *tables;
  /// How much `Session::workspace` must hold. Null if the backend needs none, and then it has the
  /// states in memory of its own too.
  size_t (*workspaceBytes)(const void *tables, const castnn_options &options);
  /// Sets `Session::state`. The strings in `options` do not outlive the call.
  castnn_status (*create)(Session &session, const castnn_options &options);
  /// Runs on host memory at `Session::buffers`, which has been checked. Only a decoder's run may
  /// give `startOver`.
  castnn_status (*run)(Session &session, size_t plan);
  /// Releases `Session::state`. Also follows a `create` that failed, if that set a state.
  void (*destroy)(Session &session);

  // `start`, `from` and `to` are a state's `offset` or `spare`.
  castnn_status (*readState)(Session &session, uint64_t start, uint64_t at, uint64_t bytes,
                             void *data);
  /// Null `data` stands for zeros.
  castnn_status (*writeState)(Session &session, uint64_t start, uint64_t at, uint64_t bytes,
                              const void *data);
  castnn_status (*copyState)(Session &session, uint64_t from, uint64_t to, uint64_t bytes);
};

struct Operation {
  const char *name;
  /// The ONNX nodes that it came from, for messages.
  const char *nodes;
};

struct Target {
  const char *name;
  /// Null where the library was built for another architecture than the target's.
  const Backend *backend;
  /// For each plan of each model, the entries of the manifest's `kernels`.
  const Operation *const *operations;
};

struct WeightFile {
  /// The whole file, if it is linked in.
  const unsigned char *embedded;
  /// Its name otherwise.
  const char *name;
  uint64_t fingerprint;
  /// Of the pool.
  uint64_t checksum, bytes;
};

/// A size that the data decides, or a key of random bits, which one step of a plan finds.
struct Binding {
  /// Its place in `Session::sizes`. A key takes the next one too.
  size_t slot;
  int64_t low, high;
  /// As `Ranges::workOut`, for the sizes that follow from it.
  const char *(*workOut)(int32_t *sizes);
  const char *node;
  /// The value whose `--bound` is `high`; null if the compiler found that itself.
  const char *bounded;
};

/// How the sizes of one variant follow from its inputs' shapes, and from the data.
struct Ranges {
  /// A row of `maxRank` for each input.
  const castnn_range *inputs;
  /// Completes `Session::sizes` from the inputs' rows. Returns why the model is not valid at those
  /// sizes, or null. It is null itself if no size of the variant varies.
  const char *(*workOut)(int32_t *sizes);
  const Binding *bindings;
};

/// The steps that one of a decoder's plans can take: the tokens before it, and those that it adds.
struct Phase {
  castnn_range length, tokens;
};

/// Its model's descriptions and ranges are those of a whole run, and not of a step.
struct Decoder {
  int64_t capacity;
  /// For the inputs and then the outputs, whether axis 1 counts tokens.
  const bool *isPerToken;
  /// For each variant.
  const Phase *phases;
  /// So many sizes follow the length in `Session::sizes`, and must stay while there are tokens.
  size_t fixedCount;
};

struct StateList {
  const State *first;
  size_t count;

  const State *begin() const { return first; }
  const State *end() const { return first + count; }
};

/// For a model with strings among its inputs or outputs; see castnn_strings.h.
struct Strings {
  /// Stands between a run and `Backend::run`, which then sees each string as an `int32_t`.
  castnn_status (*run)(Session &session, size_t plan);
  /// For each variant, where its dictionary is in the pool of weights.
  const uint64_t *dictionaries;
};

struct Model {
  /// Its variants come target by target.
  const castnn_model_info *info;
  /// Among the plans of each target.
  size_t firstPlan, planCount;
  /// For each variant; null if no size varies in any.
  const Ranges *ranges;
  /// Null for any other model.
  const Decoder *decoder;
  StateList states;
  /// Its first entry of `Session::progress`.
  size_t firstProgress;
  /// By which it knows the states that it saved.
  uint64_t identity;
  /// Null if it has none.
  const Strings *strings;
};

struct Bundle {
  const Model *models;
  size_t modelCount;
  /// In order of preference.
  const Target *targets;
  size_t targetCount;
  WeightFile weights;
  RecordLayout record;
  /// A multiple of 64.
  uint64_t stateBytes;

  /// Of each target.
  size_t planCount() const {
    return models[modelCount - 1].firstPlan + models[modelCount - 1].planCount;
  }
};

/// How far a decoder has come, or one pair of another model.
struct Progress {
  /// The tokens, or the runs. With none, what the memory holds does not count.
  int64_t count;
  /// Stands for the sizes that the memory was written for.
  uint64_t shapeKey;
};

/// Where a state's value lies.
inline uint64_t startOf(const State &state, int64_t runs) {
  return state.kind == State::Swapped && runs % 2 != 0 ? state.spare : state.offset;
}

struct Session {
  const Bundle *bundle;
  /// That of the current call.
  const Model *model;
  /// The target being tried, and then the one in use. Null if creation failed.
  const Target *target;
  void *state;
  /// The pool of weights, aligned to 64 bytes.
  const unsigned char *weights;
  /// Aligned to 64 bytes, and not cleared.
  unsigned char *workspace;
  size_t workspaceBytes;
  /// Aligned to 64 bytes, and zeros at first. Null if the states are on a device.
  unsigned char *stateMemory;
  Progress *progress;
  /// The inputs and then the outputs of the current run.
  void **buffers;
  /// In a bundle with states, room for as many tensors.
  castnn_tensor *tensors;
  /// In a run of a plan with ranges, a row of `maxRank` sizes for each of those, a mask of absent
  /// axes for each output, a decoder's length and fixed sizes, and then those that steps read.
  int32_t *sizes;
  /// What random keys follow from: the caller's seed, the runs so far, and the draws of this one.
  uint64_t seed, runs, draws;
  Message error;
  /// Why earlier targets were passed over.
  Message passedOver;
  void (*profile)(void *user, const castnn_profile_event *event);
  void *profileUser;

  // What the session must release.
  void *ownRecord;
  void *ownWorkspace;
  void *ownStates;
  const void *mappedWeights;
  size_t mappedWeightBytes;

  const castnn_model_info &info() const { return *model->info; }

  size_t variantOf(size_t plan) const {
    return (static_cast<size_t>(target - bundle->targets) * model->planCount) + plan;
  }

  const castnn_variant_info &variant(size_t plan) const { return info().variants[variantOf(plan)]; }

  const Operation &operation(size_t plan, size_t number) const {
    return target->operations[model->firstPlan + plan][number];
  }

  size_t tensorCount() const { return info().input_count + info().output_count; }

  /// Numbered as in `buffers`.
  const castnn_tensor_info &tensor(size_t plan, size_t index) const {
    const size_t inputs = info().input_count;
    return index < inputs ? variant(plan).inputs[index] : variant(plan).outputs[index - inputs];
  }

  /// Null if no size of the plan varies.
  const Ranges *ranges(size_t plan) const {
    const Ranges *own = model->ranges ? &model->ranges[variantOf(plan)] : nullptr;
    return own && own->workOut ? own : nullptr;
  }

  /// The size of a tensor in the current run, or its bound until the data has decided it.
  int64_t dim(size_t plan, size_t index, int32_t axis) const {
    return ranges(plan) ? sizes[(index * maxRank) + axis] : tensor(plan, index).dims[axis];
  }

  size_t bytes(size_t plan, size_t index) const {
    const castnn_tensor_info &bound = tensor(plan, index);
    uint64_t bits = elementBits(bound.dtype);
    for (int32_t axis = 0; axis < bound.rank; ++axis)
      bits *= static_cast<uint64_t>(dim(plan, index, axis));
    return saturated((bits + 7) / 8);
  }

  /// The same as a backend sees the tensor.
  size_t storedBytes(size_t plan, size_t index) const {
    return tensor(plan, index).dtype == CASTNN_STRING
               ? bytes(plan, index) / sizeof(castnn_string) * sizeof(int32_t)
               : bytes(plan, index);
  }

  /// The model's `--state` pairs.
  StateList pairs() const { return model->decoder ? StateList{} : model->states; }

  /// Whether the current run takes the pair from the session, and not from its caller.
  bool keeps(const State &pair) const { return !buffers[pair.input] && !buffers[pair.output]; }

  Progress &progressOf(const State &pair) const {
    return progress[model->firstProgress + static_cast<size_t>(&pair - model->states.first)];
  }

  /// Turns a kernel's fault code into a message and a status.
  castnn_status reportFault(size_t plan, size_t number, int32_t code) {
    const Operation &source = operation(plan, number);
    error << "kernel " << source.name << " (" << source.nodes << "): ";
    if (code == CASTNN_FAULT_INDEX) {
      error << "an index is out of range";
      return CASTNN_INDEX_OUT_OF_RANGE;
    }
    if (code == CASTNN_FAULT_BOUND) {
      error << "a size or a trip count is above the bound that it was compiled for";
      return CASTNN_BOUND_EXCEEDED;
    }
    error << "a value is invalid";
    return CASTNN_INVALID_VALUE;
  }

  /// Tells the caller's profiler, which must be set, about one launch.
  void reportLaunch(size_t plan, size_t number, int64_t startNs, int64_t endNs) const {
    const castnn_profile_event event = {static_cast<int32_t>(variantOf(plan)),
                                        static_cast<int32_t>(number), operation(plan, number).name,
                                        startNs, endNs - startNs};
    profile(profileUser, &event);
  }
};

} // namespace CASTNN_NAMESPACE

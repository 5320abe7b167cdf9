// The tables that describe a bundle, the session, and the interface of the code that runs plans.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_api.h"
#include "castnn_kernel.h"
#include "castnn_layout.h"
#include "castnn_message.h"

namespace CASTNN_NAMESPACE {

struct Session;

/// Runs the plans of one target. A `plan` is an index among these: one for each set of shapes.
/// A function that fails says why in `Session::error`, which it finds empty.
struct Backend {
  /// The backend's own description of its plans.
  const void *tables;
  /// How much `Session::workspace` must hold. Null if the backend needs none.
  size_t (*workspaceBytes)(const void *tables, const castnn_options &options);
  /// Sets `Session::state`. The strings in `options` do not outlive the call.
  castnn_status (*create)(Session &session, const castnn_options &options);
  /// Runs on host memory at `Session::buffers`, which has been checked.
  castnn_status (*run)(Session &session, size_t plan);
  /// Releases `Session::state`. Also follows a `create` that failed, if that set a state.
  void (*destroy)(Session &session);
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
  /// The target's plans are `planCount` of the model's variants, from this one on.
  size_t firstVariant;
  size_t planCount;
  /// For each plan, the entries of the manifest's `kernels`.
  const Operation *const *operations;
};

struct WeightFile {
  /// The whole file, if it is linked in.
  const unsigned char *embedded;
  /// Its name otherwise.
  const char *name;
  uint64_t fingerprint;
  /// Of the pool.
  uint64_t checksum;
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

struct Bundle {
  const castnn_model_info *info;
  /// In order of preference.
  const Target *targets;
  size_t targetCount;
  WeightFile weights;
  /// The capacity of each of a session's messages.
  size_t messageBytes;
  /// For each variant; null if no size varies in any.
  const Ranges *ranges;
  /// The length of `Session::sizes`.
  size_t sizeCount;
};

struct Session {
  const Bundle *bundle;
  /// The target being tried, and then the one in use. Null if creation failed.
  const Target *target;
  void *state;
  /// The pool of weights, aligned to 64 bytes.
  const unsigned char *weights;
  /// Aligned to 64 bytes, and not cleared.
  unsigned char *workspace;
  size_t workspaceBytes;
  /// The inputs and then the outputs of the current run.
  void **buffers;
  /// In a run of a plan with ranges, a row of `maxRank` sizes for each of those, a mask of absent
  /// axes for each output, and then the sizes that the plan's steps read.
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
  const void *mappedWeights;
  size_t mappedWeightBytes;

  const castnn_variant_info &variant(size_t plan) const {
    return bundle->info->variants[target->firstVariant + plan];
  }

  size_t tensorCount() const { return bundle->info->input_count + bundle->info->output_count; }

  /// Numbered as in `buffers`.
  const castnn_tensor_info &tensor(size_t plan, size_t index) const {
    const size_t inputs = bundle->info->input_count;
    return index < inputs ? variant(plan).inputs[index] : variant(plan).outputs[index - inputs];
  }

  /// Null if no size of the plan varies.
  const Ranges *ranges(size_t plan) const {
    const Ranges *own = bundle->ranges ? &bundle->ranges[target->firstVariant + plan] : nullptr;
    return own && own->workOut ? own : nullptr;
  }

  /// The size of a tensor in the current run, or its bound until the data has decided it.
  int64_t dim(size_t plan, size_t index, int32_t axis) const {
    return ranges(plan) ? sizes[(index * maxRank) + axis] : tensor(plan, index).dims[axis];
  }

  size_t bytes(size_t plan, size_t index) const {
    const castnn_tensor_info &info = tensor(plan, index);
    if (const uint64_t bits = packedBits(info.dtype)) {
      uint64_t total = bits;
      for (int32_t axis = 0; axis < info.rank; ++axis)
        total *= static_cast<uint64_t>(dim(plan, index, axis));
      return static_cast<size_t>((total + 7) / 8);
    }
    size_t count = info.max_bytes;
    for (int32_t axis = 0; ranges(plan) && count && axis < info.rank; ++axis)
      if (const int64_t size = dim(plan, index, axis); size != info.dims[axis])
        count = count / static_cast<size_t>(info.dims[axis]) * static_cast<size_t>(size);
    return count;
  }

  /// Turns a kernel's fault code into a message and a status.
  castnn_status reportFault(size_t plan, size_t operation, int32_t code) {
    const Operation &source = target->operations[plan][operation];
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
  void reportLaunch(size_t plan, size_t operation, int64_t startNs, int64_t endNs) const {
    const castnn_profile_event event = {
        static_cast<int32_t>(target->firstVariant + plan), static_cast<int32_t>(operation),
        target->operations[plan][operation].name, startNs, endNs - startNs};
    profile(profileUser, &event);
  }
};

} // namespace CASTNN_NAMESPACE

// Repeats a piece of graph, as a `graph.loop` or unrolled; for Loop, Scan and recurrent layers.
#pragma once

#include "compiler/import/tensors/Datum.h"
#include "compiler/import/tensors/TensorBuilder.h"

namespace castnn::onnx {

/// Which trip is being built.
struct Trip {
  /// The number of trips before this one.
  Index index(ElementBuilder &b) const {
    return known ? Index(*known) : toIndex(b, counter.read(b, {}), count);
  }
  /// The number of trips after it.
  Index remaining(ElementBuilder &b) const {
    if (!count.extent)
      return Index(count.bound - 1) - index(b);
    return toIndex(b, count.read(b) - 1 - counter.read(b, {}), count);
  }

  /// The same as an `int64` scalar; and as a number, if the loop is unrolled.
  Tensor counter;
  std::optional<int64_t> known;
  Size count;
};

struct TripResults {
  /// What the next trip gets.
  Results carried;
  /// Each is gathered over the trips, along a new first axis.
  Tensors stacked;
  /// A bool scalar that says whether to go on; null for yes.
  Tensor proceeds;
};

struct LoopPlan {
  /// At most this many.
  Size trips;
  Results initial;
  function_ref<Expected<TripResults>(const Trip &, const Results &)> body;
  /// A bool scalar that says whether to start; null for yes.
  Tensor starts;
  /// Whether the first trip fills the last row of each stack. Such a loop must make all its trips.
  bool stacksBackward = false;
  /// How many trips of the same loop have been built in front of these.
  int peeledTrips = 0;
};

/// Gives the last carried values and then the stacks. It needs to know when to stop.
Expected<Results> unrollLoop(TensorBuilder &builder, const LoopPlan &plan);
/// The same, but a loop of more than two trips stays a loop, unless its trips are known and the
/// shapes that it carries change.
Expected<Results> buildLoop(TensorBuilder &builder, const LoopPlan &plan);

/// The trip's number as a scalar whose range a body's Slices can use.
Tensor tripNumber(TensorBuilder &builder, const Trip &trip);
/// The greatest value of such a scalar, if the count of its trips is symbolic.
std::optional<SizeExpr> lastTripOf(const Tensor &number);

} // namespace castnn::onnx

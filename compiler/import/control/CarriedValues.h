// What a rolled loop carries. A size that changes from trip to trip is carried beside its tensor,
// and bound anew by each trip. How much room it needs shows only in the body, which is therefore
// built again until a trip gives what it got.
#pragma once

#include "compiler/import/control/RolledLoop.h"
#include "compiler/import/tensors/Datum.h"

namespace castnn::onnx {

class CarriedValues {
public:
  CarriedValues(TensorBuilder &builder, Results initial, int64_t trips)
      : builder(builder), initial(std::move(initial)), trips(trips) {}

  enum class Fit : uint8_t {
    Exact,
    /// The loop must be built again.
    Widened,
    /// The first trip changes a rank, or gives a sequence its first items.
    Reshaped,
  };

  /// Gives what a trip sees.
  Expected<Results> enter(RolledLoop &loop);
  /// Takes what it gives.
  Expected<Fit> leave(RolledLoop &loop, Results next);
  /// Gives the results of a loop that is finished.
  Results last(RolledLoop &loop);

  /// After a fit that is not exact, what changed.
  const std::string &change() const { return changeText; }

private:
  /// For one axis whose size changes.
  struct Room {
    int64_t low;
    /// At the start of a trip.
    SizeBound high;
    /// At its end.
    int64_t capacity;
    /// The most that a trip adds, once the size is known to grow.
    std::optional<int64_t> growth;
    /// The size, as the loop carries it.
    Tensor carried;
  };

  /// Packs the sequences whose lengths change.
  Error packSequences(Results &values);
  Expected<Fit> fitStructures(Results &next);
  /// Gives whether the room stays as it is.
  Expected<bool> fitSize(size_t tensor, int64_t axis, const Size &size);
  Error growRoom(Room &room, int64_t first, int64_t growth, int64_t reached);

  TensorBuilder &builder;
  Results initial;
  int64_t trips;
  /// By carried value: where its items may differ.
  std::map<size_t, std::optional<int64_t>> packings;
  /// By tensor, counting those in sequences, and by axis.
  std::map<std::pair<size_t, int64_t>, Room> rooms;
  std::string changeText;

  // Of the loop that is being built.
  Results current;
  Tensors firsts;
  Tensors seen;
  Tensors arguments;
};

} // namespace castnn::onnx

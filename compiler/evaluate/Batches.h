// Walks an index space a batch at a time, and computes index expressions for each batch.
#pragma once

#include "compiler/constants/Lanes.h"
#include "compiler/support/Index.h"

#include <deque>

namespace castnn {

/// Work on the lanes of the present batch.
using Steps = std::vector<std::function<void()>>;

inline void runSteps(const Steps &steps) {
  for (const auto &step : steps)
    step();
}

/// Batches follow each other in row-major order. Each is a run of one dimension with all of the
/// later ones, so a linear index takes the same values in every batch, but for a constant.
class Batches {
public:
  explicit Batches(llvm::ArrayRef<int64_t> domain);
  Batches(const Batches &) = delete;
  Batches &operator=(const Batches &) = delete;
  ~Batches() = default;

  /// Moves to the first batch, or to the next; false at the end.
  bool next();
  /// The row-major position of the batch's first lane.
  int64_t first() const { return firstPosition; }
  int64_t count() const { return laneCount; }

  /// Room for one value in each lane, which lives as long as this object.
  Lane *newColumn(Lane initial = {});

  /// A column that `steps` will fill with `index`, whose variables are the domain's coordinates.
  const Lane *compile(const Index &index, Steps &steps);
  /// The same, for an index whose variables are the given columns.
  const Lane *compile(const Index &index, llvm::ArrayRef<const Lane *> variables, Steps &steps);

  /// Adds a step that loads the elements at `offset`, and gives true, if a batch's lanes always
  /// take neighbours, or all take one element. No lane may leave the tensor.
  bool loadInRuns(const Index &offset, const char *elements, LaneFormat format, Lane *lanes,
                  Steps &steps);

private:
  /// The part of a linear index that is the same in all lanes of the present batch.
  int64_t baseOf(const Shape &strides) const;
  /// Adds a multiple of a variable, or of the quotient or remainder of a dividend, to `sum`.
  void addTerm(Lane *sum, const Index::Term &term, const Lane *operand, Steps &steps);

  Shape domain;
  Shape origin;
  /// The dimension of which a batch holds a run, the run's length, and the lanes in each step of
  /// it.
  size_t runDim = 0;
  int64_t runLength = 1;
  int64_t innerSize = 1;
  int64_t firstPosition = 0;
  int64_t laneCount = 0;
  std::deque<std::vector<Lane>> columns;
};

} // namespace castnn

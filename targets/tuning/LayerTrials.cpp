// Picks the winner of a layer's trials.
#include "targets/tuning/LayerTrials.h"

namespace castnn {

const Trial *LayerTrials::fastest() const {
  auto cost = [&](const Trial &trial) {
    return trial.microseconds * (&trial == trials.data() ? 1 - margin : 1);
  };
  const Trial *best = nullptr;
  for (const Trial &trial : trials)
    if (trial.failure.empty() && (!best || cost(trial) < cost(*best)))
      best = &trial;
  return best;
}

} // namespace castnn

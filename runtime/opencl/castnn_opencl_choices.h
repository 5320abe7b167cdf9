// Picks, at each choice of a plan, the first alternative whose kernels fit the device.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_opencl_kernels.h"

namespace CASTNN_NAMESPACE::cl {

/// Not an error yet: the device cannot run a kernel, and a choice around it may have another.
constexpr castnn_status refused = -1;

/// Steps are named by their index in `Tables::steps`. Compilers would inline the recursive
/// functions into themselves, at several times the size.
class Choices {
public:
  Choices(Kernels &kernels, const Tables &tables) : kernels(kernels), tables(tables) {}

  [[nodiscard]] bool initialize() { return chosen.allocate(tables.stepCount); }

  /// The child that a choice runs.
  uint32_t childOf(uint32_t choice) const { return chosen[choice]; }

  /// Makes the choices below a step from what is known so far. If the step cannot run, `misfit` is
  /// a launch that stands in the way.
  CASTNN_NOINLINE bool select(uint32_t index, uint32_t &misfit) {
    const Step &step = tables.steps[index];
    if (step.kind == StepKind::Launch) {
      misfit = index;
      return kernels.fits(step.kernel);
    }
    // A choice needs one child that can run, and any other step needs all.
    const bool isChoice = step.kind == StepKind::Choice;
    for (uint32_t child = index + 1; child < step.end; child = tables.steps[child].end) {
      chosen[index] = child;
      if (select(child, misfit) == isChoice)
        return isChoice;
    }
    return !isChoice;
  }

  /// Selects and builds in turns, since a kernel shows its limits only once it is built.
  castnn_status settle(uint32_t index, uint32_t &misfit) {
    for (bool unbuilt = true; unbuilt;) {
      if (!select(index, misfit))
        return refused;
      unbuilt = false;
      forEachLaunch(index, [&](uint32_t launch) {
        unbuilt |= kernels.request(tables.steps[launch].kernel);
        return CASTNN_OK;
      });
      CASTNN_TRY(kernels.build());
    }
    return CASTNN_OK;
  }

  /// Calls `visit` for the chosen launches below a step, until one call fails.
  template <typename Visitor>
  CASTNN_NOINLINE castnn_status forEachLaunch(uint32_t index, const Visitor &visit) {
    const Step &step = tables.steps[index];
    if (step.kind == StepKind::Launch)
      return visit(index);
    if (step.kind == StepKind::Choice)
      return forEachLaunch(chosen[index], visit);
    for (uint32_t child = index + 1; child < step.end; child = tables.steps[child].end)
      CASTNN_TRY(forEachLaunch(child, visit));
    return CASTNN_OK;
  }

private:
  Kernels &kernels;
  const Tables &tables;
  Array<uint32_t> chosen;
};

} // namespace CASTNN_NAMESPACE::cl

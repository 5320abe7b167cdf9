// The tables that describe the OpenCL plans of a bundle.
// SPDX-License-Identifier: MIT-0
#pragma once

#include "castnn_config.h"

#include <stdint.h>

namespace CASTNN_NAMESPACE::cl {

/// A bundle whose models have no state says so, which leaves that code out.
#if defined(CASTNN_OPENCL_KEEPS_STATES) && !CASTNN_OPENCL_KEEPS_STATES
constexpr bool keepsStates = false;
#else
constexpr bool keepsStates = true;
#endif

/// `Derived` holds weights that a launch works out from the bundle's, in its first run. Regions
/// are in this order, and the table of sizes must be the last.
enum class Space : uint8_t { Tensor, Weights, Derived, Arena, OpWorkspace, State, Sizes };

/// Memory that must lie within one buffer.
struct Region {
  Space space;
  /// In bytes from the start of the space. For a tensor, its index among the inputs and then the
  /// outputs. For derived weights, their number.
  uint64_t start;
  uint64_t bytes;
};

/// A place in a region. A kernel gets it as two parameters, a buffer and an offset in bytes,
/// since sub-buffers have alignment rules that differ between devices.
struct Argument {
  uint32_t region;
  uint32_t offset;
};

struct KernelCode {
  const char *name;
  /// The source is these entries of `Tables::sources`, joined.
  uint32_t firstSource, sourceCount;
  /// Zero if the kernel runs in groups of any size, and ignores work-items past its count.
  uint32_t groupSize;
  uint32_t localBytes;
  bool needsDoubles, needsLongs;
  /// The kernel has two more parameters: the fault flag, and `faultCodes` times the number of its
  /// operation. On a fault it adds the code to the second, and stores that if the flag is zero.
  bool reportsFaults;
  bool needsTensorCores = false, needsHalves = false, needsWarpgroups = false;
};

constexpr uint32_t faultCodes = 4;

enum class StepKind : uint8_t {
  Launch,
  /// Runs its children in order.
  Block,
  /// Runs its first child if the byte at its argument is not zero, else its second.
  If,
  /// Runs its child `count` times, stopping when the byte at its argument, if any, is zero.
  Loop,
  /// Runs one child: the first that the device can run.
  Choice,
  /// Gives `Binding` number `count` the `int64_t` at its argument, or random bits.
  Bind,
  Draw,
};

/// A node of a tree that is stored in preorder.
struct Step {
  StepKind kind;
  /// The index after this step's last descendant.
  uint32_t end;
  uint32_t firstArgument, argumentCount;
  uint32_t kernel, operation;
  /// The work-items of a launch, or the trips of a loop.
  uint64_t count;
  /// If not zero, the entry of `Session::sizes` that has a run's count, which `count` bounds.
  uint32_t countSlot = 0;
};

struct Tables {
  /// The first entry starts every program.
  const char *const *sources;
  const KernelCode *kernels;
  /// Sorted by space and start. The table of sizes is one region, for all plans.
  const Region *regions;
  const Argument *arguments;
  /// A block for each plan, one after another.
  const Step *steps;
  uint32_t kernelCount, regionCount, stepCount;
};

} // namespace CASTNN_NAMESPACE::cl

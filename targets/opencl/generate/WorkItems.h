// What all OpenCL generators need: ranges of work-items, alternatives, and loads that widen.
#pragma once

#include "targets/opencl/generate/Boxes.h"
#include "targets/opencl/schedule/DeviceProfile.h"

namespace castnn::opencl {

/// OpenCL's `local`, as a memref's memory space.
constexpr unsigned localSpace = 3;

constexpr Lanes wholeVector = {vectorLanes, vectorLanes};

/// Builds `body` for each index below `count`, and launches the kernel in groups of any size.
void launchItems(KernelBuilder &k, const SizeExpr &count,
                 llvm::function_ref<void(const Index &)> body);

/// The same for each element of `box`.
void launchOver(KernelBuilder &k, const Box &box, llvm::function_ref<void(Indices)> body);

/// Builds `body`, which gets the numbers of the group and of the work-item in it, and launches the
/// kernel in groups of exactly `groupSize`.
void launchGroups(KernelBuilder &k, const SizeExpr &groups, int64_t groupSize,
                  llvm::function_ref<void(const Index &group, const Index &item)> body);

/// Adds `count` ways to one result, the best first, of which the runtime takes one that fits.
void addChoice(PlanBuilder &plan, size_t count, llvm::function_ref<void(size_t)> addAlternative);

void barrier(KernelBuilder &k);

/// `index` in a variable of its own.
Index named(KernelBuilder &k, const Index &index, const llvm::Twine &name);

/// A loop that carries values, or with `unroll`, `count` copies of its body.
Vals repeat(KernelBuilder &k, llvm::StringRef name, int64_t count, bool unroll, Vals carried,
            Builder::CarryingBody body);

/// What `load` gives if `condition` holds, and else `otherwise` in as many lanes.
Val loadIf(Val condition, llvm::function_ref<Val()> load, Val otherwise);

/// From the indices of a vector to those of its elements.
Indices acrossLanes(Indices at);

Val vectorOf(llvm::ArrayRef<Val> lanes);

/// The elements at `pointer`, converted to `type`: a vector unless `lanes` is for scalar code.
Val loadAs(const Pointer &pointer, mlir::Type type, Lanes lanes = {});

/// The same for the first operand of `op`, less its zero point if it has one.
Val loadInput(mlir::Operation *op, const Pointer &pointer, mlir::Type type, Lanes lanes = {});

/// The type in which values of `type` are summed: never a 16-bit float.
mlir::Type accumulatorTypeFor(mlir::Type type);

/// Runs the epilogue of `op` on `accumulators`, of the type that `accumulatorTypeFor` gives, and
/// stores the result.
void storeAccumulators(KernelBuilder &k, graph::ProducerOp op, llvm::ArrayRef<Index> indices,
                       Val accumulators, Lanes lanes = {});

} // namespace castnn::opencl

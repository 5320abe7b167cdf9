// Builds the operations on packs, and on warps with tensor cores; see dialects/opencl/PackOps.td.
#pragma once

#include "targets/opencl/generate/WorkItems.h"
#include "targets/opencl/schedule/MmaSchedule.h"

namespace castnn::opencl {

/// The type of a term of `input`, which is no pack of int8.
mlir::Type termTypeOf(MmaInput input, mlir::MLIRContext *context);

/// A vector of the packs that hold `terms`, which are floats of any type.
Val packsOf(MmaInput input, llvm::ArrayRef<Val> terms);
/// The same for terms in vectors, one after another.
Val packsAlong(MmaInput input, llvm::ArrayRef<Val> vectors);
/// The same with a pack for each lane, which takes a term from each of `vectors`.
Val packsAcross(MmaInput input, llvm::ArrayRef<Val> vectors);

Val zeroPacks(Builder &b);
Val loadPacks(const Pointer &first, bool isAhead);
/// Stores the bytes of `vectors` at once. They must be 8 or 16.
void storePacked(const Pointer &first, llvm::ArrayRef<Val> vectors);

Val halfFma(Val left, Val right, Val sums);
Val halfSum(Val packs);

/// Packs as `mma` should get them.
Val rounded(MmaInput input, Val packs);
Val mma(MmaInput input, Val left, Val firstRight, Val secondRight, Val accumulators);
Val loadMatrices(const Pointer &row);

void startProducts(MmaInput input, Val left, const Pointer &rights, const Pointer &sums,
                   int64_t columns);
void awaitProducts(const Pointer &sums, int64_t columns);
void publishStores(Builder &b);

/// Gives each of `lanes` neighbouring lanes, a power of two, the combination of all their values.
Val joinLanes(Val value, int64_t lanes, llvm::function_ref<Val(Val, Val)> join);

void copyAsync(const Pointer &to, const Pointer &from, Val inside);
void commitCopies(Builder &b);
void awaitCopies(Builder &b, int64_t pending);

/// Lets the kernel built so far take the GPU's own instructions for exp, division and the like.
void allowApproximations(KernelBuilder &k);

} // namespace castnn::opencl

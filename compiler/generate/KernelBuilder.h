// Builds one kernel. Whatever memory its code touches becomes an argument by itself.
#pragma once

#include "compiler/constants/HostTensor.h"
#include "compiler/generate/PlanBuilder.h"
#include "compiler/generate/Pointer.h"
#include "dialects/kernel/KernelOps.h"

namespace castnn {

class KernelBuilder : public Builder {
public:
  /// Starts a kernel that computes all or part of `op`. Its name begins with `kind`.
  KernelBuilder(PlanBuilder &plan, mlir::Operation *op, llvm::StringRef kind);

  /// The element of any tensor at `indices`. Only results of the kernel's op, or of its
  /// fused group, may be written.
  Pointer at(mlir::Value tensor, llvm::ArrayRef<Index> indices);
  /// Makes `at` find the elements of `root`, a tensor that stays in its fused group, by `locate`.
  void relocate(mlir::Value root, std::function<Pointer(llvm::ArrayRef<Index>)> locate);
  /// Weights that the generator packed.
  Pointer weights(const HostTensor &packed, llvm::StringRef name = "weights");
  /// Memory that passes data between the kernels of one operation.
  Pointer opBuffer(const OpBuffer &buffer);
  /// Any pointer that was made in the plan.
  Pointer argument(llvm::StringRef name, mlir::Value planPointer, bool readOnly);

  /// Memory of the running CPU task, aligned to a cache line.
  Pointer scratch(llvm::StringRef name, mlir::Type element, int64_t elements);
  /// A small array on the stack, or in the given OpenCL address space.
  Pointer array(llvm::StringRef name, mlir::Type element, int64_t elements, unsigned space = 0);

  /// The value that `size` has in a run.
  Index size(const SizeExpr &size);
  /// That of each dimension of `box`.
  Indices sizesOf(const Box &box);
  /// The indices of the element at `position` among those of `box`, in row-major order.
  Indices delinearize(const Index &position, const Box &box);
  /// `position / divisor` and `position % divisor`, where a kernel divides often.
  std::pair<Index, Index> split(const Index &position, const SizeExpr &divisor);

  /// The number of the running CPU task, of `count`, which is at least 1. Ask at most once.
  Index task(const SizeExpr &count);
  /// Whether the scratch memory is as the CPU task before this one left it.
  Val follows() { return create<kernel::FollowsOp>(ir().getI1Type()); }
  /// A coordinate of the running OpenCL work-item, which is below `extent`.
  Index id(kernel::IdKind kind, int64_t dim, int64_t extent);

  mlir::func::FuncOp function() const { return kernel; }
  /// The op that the kernel computes, or its fused group.
  mlir::Operation *operation() const { return op; }

  /// Ends a CPU kernel, and launches it once for each task.
  void launch();
  /// Ends an OpenCL kernel, and launches it. With `liveGrid`, a run launches only so much of
  /// `grid`.
  void launch(llvm::ArrayRef<int64_t> grid, llvm::ArrayRef<int64_t> group,
              llvm::ArrayRef<SizeExpr> liveGrid = {});

private:
  KernelBuilder(PlanBuilder &plan, mlir::Operation *op, mlir::func::FuncOp kernel);

  Index offsetInPort(graph::PortAttr port, llvm::ArrayRef<Index> indices);

  PlanBuilder &plan;
  mlir::Operation *op;
  mlir::func::FuncOp kernel;
  llvm::SmallVector<mlir::Value> planPointers;
  llvm::SmallVector<bool> readOnlyFlags;
  llvm::DenseMap<mlir::Value, Pointer> rootPointers;
  llvm::DenseMap<mlir::Value, std::function<Pointer(llvm::ArrayRef<Index>)>> relocated;
  int64_t scratchBytes = 0;
  std::optional<SizeExpr> taskCount;
  /// The kernel's part of the table of sizes.
  kernel::SizesOp sizeList;
  Pointer sizeTable;
  SizeExprs sizes;
  Indices sizeValues;
};

/// A pointer in the plan to the element `offset` of `root`, a tensor that is no view.
mlir::Value planPointer(mlir::OpBuilder &steps, mlir::Value root, int64_t offset = 0);

/// Element strides of a tensor whose views resolve to plain strides, as a heavy op's operands do.
/// That of a dimension of size 1 is 0, so it cannot lead from the padding into the tensor.
Shape stridesOf(mlir::Value tensor);

} // namespace castnn

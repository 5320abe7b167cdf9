// The right operand of a product, rearranged into the panels that its kernel reads in order.
#pragma once

#include "compiler/generate/KernelBuilder.h"
#include "compiler/select/InstructionSet.h"

namespace castnn::cpu {

/// `batch` matrices of `depth` x `columns`, each cut into panels of `width` columns that are stored
/// one after another. The last is filled up with zeros.
struct PanelLayout {
  int64_t batch;
  int64_t depth;
  int64_t columns;
  int64_t width;

  int64_t panels() const { return ceilDiv(columns, width); }
  int64_t size() const { return batch * panels() * depth * width; }
};

/// A constant is packed by the compiler, unless weights must stay small and the zeros would be
/// many. Anything else is packed by a kernel that runs first.
class PackedOperand {
public:
  /// Where an element of the matrices is in the tensor.
  using Source =
      llvm::function_ref<Indices(const Index &batch, const Index &depth, const Index &column)>;

  /// `tensor` is an operand of `op`.
  PackedOperand(PlanBuilder &plan, mlir::Operation *op, const InstructionSet &isa,
                mlir::Value tensor, const PanelLayout &layout, Source source);

  Pointer in(KernelBuilder &k) const;

private:
  HostTensor packed;
  int64_t size;
};

/// Where the elements of a constant operand are. It is strided, so an element's offset is a sum of
/// one term for each of its indices.
struct StridedMatrices {
  StridedMatrices(mlir::Value tensor, const PanelLayout &layout, PackedOperand::Source source);

  HostTensor elements;
  std::vector<int64_t> batches;
  std::vector<int64_t> rows;
  std::vector<int64_t> columns;
};

/// The batch sizes of a matmul's operand, with 1 where it is broadcast and so packed once.
Shape distinctMatrices(mlir::Value operand);

/// Packs a constant `tensor` as floats, whatever it holds.
HostTensor packPanels(mlir::Value tensor, const PanelLayout &layout, PackedOperand::Source source);

} // namespace castnn::cpu

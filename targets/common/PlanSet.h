// Turns modules of kernels into what the bundle writer takes: plans over one pool of weights.
#pragma once

#include "compiler/constants/HostTensor.h"
#include "targets/bundle/WeightPool.h"
#include "targets/common/Target.h"

#include <set>

namespace castnn {

class PlanSet {
public:
  /// Adds the plan and the printed kernels of `module`, whose context must outlive this set. Each
  /// of the plan's symbols and files starts with `prefix`.
  mlir::LogicalResult add(mlir::ModuleOp module, const Target &target, llvm::StringRef prefix,
                          llvm::StringRef model = "");

  llvm::ArrayRef<Plan> plans() const { return planList; }
  const WeightPool &weights() const { return pool; }

private:
  class Reader;

  /// Gives `plan` what dialects/graph/Annotations.h describes.
  void annotate(Plan &plan, mlir::ModuleOp module);

  std::vector<Plan> planList;
  WeightPool pool;
  /// Each blob's place in the pool, and the elements that the pool borrows.
  llvm::DenseMap<mlir::Attribute, std::pair<int64_t, HostTensor>> blobs;
  /// The pool borrows these too.
  std::set<std::string> dictionaries;
};

} // namespace castnn

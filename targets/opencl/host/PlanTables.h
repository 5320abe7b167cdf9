// Flattens plans into the tables that the OpenCL runtime walks.
#pragma once

#include "runtime/opencl/castnn_opencl_tables.h"
#include "targets/bundle/Models.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <map>

namespace castnn::opencl {

namespace cl = castnn_runtime::cl;

/// The tables point into the plans, which must outlive them. A kernel's source is one piece here.
struct PlanTables {
  static llvm::Expected<PlanTables> build(llvm::ArrayRef<Plan> plans,
                                          llvm::ArrayRef<BundleModel> models);

  cl::Tables view() const;

  std::vector<const char *> sources;
  std::vector<cl::KernelCode> kernels;
  std::vector<cl::Region> regions;
  std::vector<cl::Argument> arguments;
  std::vector<cl::Step> steps;

private:
  using RegionKey = std::pair<cl::Space, uint64_t>;
  RegionKey keyOf(const BufferRef &buffer) const;
  void collectRegions(llvm::ArrayRef<Plan> plans, llvm::ArrayRef<BundleModel> models);
  void addPlan(const Plan &plan);
  uint32_t addArgument(const BufferRef &buffer);
  void addBlock(llvm::ArrayRef<Step> block, const std::map<std::string, uint32_t> &kernelNumbers);

  /// That of the plan at hand.
  const BundleModel *model = nullptr;
  std::map<RegionKey, uint32_t> regionNumbers;
  /// Of derived weights, by where their source starts and by their size.
  std::map<std::pair<int64_t, int64_t>, uint64_t> derivedNumbers;
};

} // namespace castnn::opencl

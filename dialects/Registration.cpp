// Registers castnn's dialects, and the upstream ones that they use.
#include "dialects/Registration.h"

#include "dialects/cpu/CpuAttributes.h"
#include "dialects/kernel/KernelOps.h"
#include "dialects/opencl/OpenCLAttributes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace castnn {

void registerDialects(mlir::DialectRegistry &registry) {
  registry
      .insert<graph::GraphDialect, kernel::KernelDialect, cpu::CpuDialect, opencl::OpenCLDialect,
              mlir::func::FuncDialect, mlir::arith::ArithDialect, mlir::math::MathDialect,
              mlir::memref::MemRefDialect, mlir::scf::SCFDialect, mlir::vector::VectorDialect>();
}

void loadDialects(mlir::MLIRContext &context) {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.loadAllAvailableDialects();
}

} // namespace castnn

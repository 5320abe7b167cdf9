// castnn-opt: runs passes on IR, as mlir-opt does.
#include "compiler/passes/Passes.h"
#include "dialects/Registration.h"
#include "driver/TargetPasses.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();
  mlir::registerLoopInvariantCodeMotionPass();
  castnn::registerGraphPasses();
  castnn::registerTargetPasses();
  mlir::DialectRegistry registry;
  castnn::registerDialects(registry);
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "castnn's pass driver\n", registry));
}

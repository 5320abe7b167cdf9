// The passes that come before algorithm selection; Passes.cpp says what each does.
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace castnn {

void keepHalfWeights(mlir::func::FuncOp model);
void foldConstants(mlir::func::FuncOp model);
void simplifyControlFlow(mlir::func::FuncOp model);
void simplifyIndexing(mlir::func::FuncOp model);
void absorbPadding(mlir::func::FuncOp model);
void simplifyWindows(mlir::func::FuncOp model);
void recognizeQuantized(mlir::func::FuncOp model);
void keepQuantizedWeights(mlir::func::FuncOp model);
void assignLayout(mlir::func::FuncOp model);
void recognizeRowOps(mlir::func::FuncOp model);
void poolEarly(mlir::func::FuncOp model);
void simplifyMatMuls(mlir::func::FuncOp model);
void fuseMaps(mlir::func::FuncOp model);
void foldAffineEpilogues(mlir::func::FuncOp model);
void foldEpilogueScales(mlir::func::FuncOp model);
void foldRequantization(mlir::func::FuncOp model);
void reorderWeights(mlir::func::FuncOp model);
void transposeTables(mlir::func::FuncOp model);
void transposeGathered(mlir::func::FuncOp model);
void mergeSiblings(mlir::func::FuncOp model);
void shrinkResults(mlir::func::FuncOp model);
void recognizeAttention(mlir::func::FuncOp model);
void findVisibleKeys(mlir::func::FuncOp model);
void markExact(mlir::func::FuncOp model);

} // namespace castnn

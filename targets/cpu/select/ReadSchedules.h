// Turns schedule attributes into what the generators take. A person may have written them, so each
// is checked against its op and the target: one that passes gives right results.
#pragma once

#include "dialects/cpu/CpuAttributes.h"
#include "targets/cpu/generate/conv/DepthFirstKernel.h"
#include "targets/cpu/schedule/AttentionSchedule.h"
#include "targets/cpu/schedule/BlockGemmSchedule.h"
#include "targets/cpu/schedule/Int8Schedule.h"
#include "targets/cpu/schedule/UnpackedGemmSchedule.h"
#include "targets/cpu/schedule/WinogradSchedule.h"

namespace castnn::cpu {

class ScheduleReader {
public:
  /// The algorithm of `op` applies to it.
  ScheduleReader(mlir::Operation *op, const InstructionSet &isa) : op(op), isa(isa) {}

  llvm::Expected<GemmSchedule> read(GemmAttr attr) const;
  llvm::Expected<UnpackedGemmSchedule> read(UnpackedGemmAttr attr) const;
  llvm::Expected<BlockGemmSchedule> read(BlockGemmAttr attr) const;
  llvm::Expected<DirectSchedule> read(ImplicitGemmAttr attr) const;
  llvm::Expected<GemmSchedule> read(TapGemmsAttr attr) const;
  llvm::Expected<WinogradSchedule> read(WinogradAttr attr) const;
  llvm::Expected<Int8WinogradSchedule> read(Int8WinogradAttr attr) const;
  llvm::Expected<WindowSchedule> read(WindowAttr attr) const;
  llvm::Expected<AttentionSchedule> read(AttentionAttr attr) const;
  llvm::Expected<DepthFirstSchedule> read(DepthFirstAttr attr, FusedLayers layers) const;

private:
  llvm::Expected<GemmInstruction> instructionOf(GemmAttr attr) const;
  llvm::Expected<GemmSchedule> readGemm(GemmAttr attr, const GemmShape &shape) const;
  llvm::Error checkTile(int64_t rows, int64_t width, int64_t panelWidth) const;
  llvm::Expected<DirectSchedule> readFused(FusionOrder order) const;
  llvm::Expected<WindowSchedule> readFusedWindow() const;

  mlir::Operation *op;
  const InstructionSet &isa;
};

} // namespace castnn::cpu

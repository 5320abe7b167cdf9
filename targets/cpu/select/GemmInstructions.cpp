#include "targets/cpu/select/GemmInstructions.h"

#include "compiler/constants/CompressedData.h"
#include "compiler/rewrite/Widening.h"
#include "compiler/select/Shapes.h"
#include "targets/cpu/generate/int8/Int8Microkernel.h"
#include "targets/cpu/generate/int8/WeightPairs.h"
#include "targets/cpu/schedule/Int8Schedule.h"
#include "targets/cpu/select/WriteSchedules.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn::cpu {

Algorithm gemmAlgorithmOf(Operation *op) {
  auto conv = dyn_cast<ConvOp>(op);
  if (!conv)
    return Algorithm::Tiled;
  return convShapeOf(conv).isPointwise() ? Algorithm::Pointwise : Algorithm::Direct;
}

/// As a uint8. After a ReLU, most inputs lie near the zero point, and a residual sum or a maximum
/// is larger. A zero point that is known only in a run counts as 0 here, but follows no such layer.
static double usualInputOf(Operation *op) {
  constexpr int64_t maxZeroPointOfRelu = 24;
  constexpr double afterRelu = 55;
  constexpr double afterSum = 85;
  constexpr double middle = 130;
  Operation *source = rootOf(op->getOperand(0)).getDefiningOp();
  int64_t zeroPoint = unsignedZeroPoint(zeroPointOf(op));
  if (!source || !zeroPointOf(source) || zeroPoint > maxZeroPointOfRelu)
    return std::max(middle, real(zeroPoint));
  bool isOneLayer = isa<ConvOp, MatMulOp>(source) &&
                    llvm::all_of(llvm::drop_begin(tensorsUsedBy(source)), isConstantTensor);
  return isOneLayer ? afterRelu : afterSum;
}

GemmInstruction chooseInt8Instruction(Operation *op, const InstructionSet &isa) {
  SmallVector<GemmInstruction, 2> instructions = instructionsFor(op, isa);
  GemmShape shape = rowGemmOf(op);
  if (auto conv = dyn_cast<ConvOp>(op))
    shape.depth *= convShapeOf(conv).taps();
  bool saturates =
      instructions.size() > 1 && prefersSmallPairs(shape, /*largeShare=*/0, isa) &&
      prefersSmallPairs(shape, shareOfLargePairs(boundingPairsOf(op), usualInputOf(op)), isa);
  return saturates ? instructions.back() : instructions.front();
}

/// The type in which an extension would take the left operand; `F32` if none may round it.
static Element roundedElementOf(Operation *op) {
  Value weights = op->getOperand(1);
  Type half = compressedAttrOf(weights) ? halfTypeOf(weights) : nullptr;
  if (!half || isExact(op) || isWinograd(algorithmOf(op)))
    return Element::F32;
  if (CompressedData data = CompressedData::of(compressedAttrOf(weights));
      data.scales || data.zeroPoints)
    return Element::F32;
  return half.isBF16() ? Element::BF16 : Element::F16;
}

const GemmInstruction *extensionFor(Operation *op, const GemmSchedule &gemm,
                                    const GemmInstruction &base, const InstructionSet &isa) {
  const GemmInstruction *extension =
      isa.extensionOf(base, base.takesIntegers() ? base.lhs : roundedElementOf(op));
  if (!extension && base.lhs == Element::I16) // Its operands are int8, widened.
    extension = isa.extensionOf(base, Element::I8);
  if (!extension || extension->rows == 1)
    return extension;
  // The elements of a step are neighbours in the left operand, and a task copies whole blocks.
  int64_t run = gemm.shape.depth;
  if (auto conv = dyn_cast<ConvOp>(op)) {
    ConvShape shape = convShapeOf(conv);
    run = ceilDiv(base.takesIntegers() ? windowRun(shape) : shape.inputChannels, base.depth);
  }
  bool fits = run % (extension->depth / base.depth) == 0 &&
              gemm.shape.sizes().depth == gemm.shape.depth &&
              gemm.blockWidth() * gemm.shape.depth * floatBytes <= mostExtraBytes;
  return fits ? extension : nullptr;
}

bool extensionPays(const GemmInstruction &extension, const GemmShape &shape) {
  if (extension.takesIntegers() && extension.rows == 1)
    return true;
  // Each tile rearranges or checks its sums, and enough rows must share the interleaved weights.
  constexpr int64_t leastSteps = 8;
  constexpr int64_t leastInt8Rows = 8;
  GemmShape typical = shape.typical();
  int64_t leastRows = extension.takesIntegers() ? leastInt8Rows : extension.rows;
  return shape.depth >= leastSteps && typical.lines * typical.rows >= leastRows;
}

} // namespace castnn::cpu

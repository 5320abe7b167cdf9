#include "targets/cpu/print/CpuPrinter.h"

#include "compiler/generate/LaneOps.h"
#include "dialects/kernel/KernelOps.h"
#include "targets/cpu/print/KernelNeeds.h"
#include "targets/cpu/print/TileIntrinsics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace castnn {

using Intrinsic = std::optional<Expression>;

void CpuPrinter::printPrologue(func::FuncOp kernel, StringRef symbol) {
  bool isTemplate = usesInt8Dot(kernel);
  line(Twine(isTemplate ? "template <bool HasDot> static " : "extern \"C\" CASTNN_HIDDEN ") +
       (usesVectors(kernel) ? "CASTNN_TARGET " : "") + "void");
  std::string task = "ptrdiff_t";
  SmallVector<std::string> pointers;
  for (BlockArgument argument : kernel.getArguments()) {
    if (argument.use_empty())
      continue;
    if (argument.getType().isIndex())
      task = declare(argument);
    else
      pointers.push_back(declare(argument) + " = (" + pointerType(argument) +
                         ")castnn_argument(call, " + std::to_string(argument.getArgNumber()) +
                         ");");
  }
  line(symbol + (isTemplate ? "_with(" : "(") + (pointers.empty() ? "[[maybe_unused]] " : "") +
       "const castnn_call *call, " + task + ") {");
  for (const std::string &pointer : pointers)
    line(pointer);
}

std::string entryFor(func::FuncOp kernel, StringRef symbol, bool mayHaveDot) {
  if (!usesInt8Dot(kernel))
    return "";
  std::string choice =
      mayHaveDot ? ("castnn_has_dot(call) ? " + symbol + "_with<true>(call, task) : ").str() : "";
  return llvm::formatv(R"(
extern "C" CASTNN_HIDDEN void
{0}(const castnn_call *call, ptrdiff_t task) {{
  {1}{0}_with<false>(call, task);
}
)",
                       symbol, choice);
}

static int64_t vectorBytesIn(Operation *root) {
  int64_t bytes = 0;
  root->walk([&](Operation *op) {
    for (Type type : op->getResultTypes())
      if (auto vector = dyn_cast<VectorType>(type))
        bytes += vector.getDimSize(0) * (bitsOfLane(type) == 64 ? 8 : 4);
  });
  return bytes;
}

/// Unoptimised, a kernel takes up to five times the bytes of its vectors from the stack. Outlined
/// blocks run in turn, and so reuse that space.
SmallVector<CpuPrinter::OpRange> CpuPrinter::outlinedBlocksOf(Block &block) {
  constexpr int64_t bytesOfSmallKernel = 24 << 10;
  constexpr int64_t bytesPerBlock = 12 << 10;
  SmallVector<OpRange> outlined;
  Block::iterator first = block.begin();
  int64_t bytes = 0;
  for (Operation &op : block.without_terminator()) {
    int64_t own = vectorBytesIn(&op);
    if (bytes > 0 && own > 0 && bytes + own > bytesPerBlock) {
      outlined.emplace_back(std::exchange(first, op.getIterator()), op.getIterator());
      bytes = 0;
    }
    bytes += own;
  }
  if (outlined.empty() ||
      vectorBytesIn(block.front().getParentOfType<func::FuncOp>()) <= bytesOfSmallKernel)
    return {};
  outlined.emplace_back(first, block.getTerminator()->getIterator());
  return outlined;
}

std::string CpuPrinter::scalarType(Type type, bool isUnsigned) {
  if (type.isIndex())
    return isUnsigned ? "size_t" : "ptrdiff_t";
  if (type.isF32() || type.isF64())
    return type.isF32() ? "float" : "double";
  if (type.isInteger(1))
    return "bool";
  return (isUnsigned ? "uint" : "int") + std::to_string(type.getIntOrFloatBitWidth()) + "_t";
}

std::string CpuPrinter::vectorType(VectorType type) {
  Type element = type.getElementType();
  if (type.getRank() == 1 && element.isInteger(8))
    return "vb";
  if (type.getRank() == 1 && bitsOfLane(element) == 16)
    return "vh";
  if (bitsOfLane(element) == 64)
    return element.isF64() ? "vd" : "vl";
  return element.isF32() ? "vf" : element.isInteger(1) ? "vm" : "vi";
}

std::string CpuPrinter::mathFunction(StringRef name, Type type) {
  return (name + (type.isF32() ? "f" : "")).str();
}

Expression CpuPrinter::bitcastScalar(const Expression &value, Type from, Type to) {
  return call("castnn_bits<" + scalarType(to, false) + ", " + scalarType(from, false) + ">", value);
}

Expression CpuPrinter::vectorCall(Type type, const Twine &name, ArrayRef<Expression> arguments) {
  return call(vectorType(cast<VectorType>(type)) + "_" + name, arguments);
}

Intrinsic CpuPrinter::vectorMovement(Operation *op) {
  auto templated = [](StringRef name, int64_t number) {
    return (name + "<" + Twine(number) + ">").str();
  };
  return llvm::TypeSwitch<Operation *, Intrinsic>(op)
      .Case([&](vector::LoadOp load) {
        return vectorCall(load.getType(), "load", addressOf(load.getBase(), load.getIndices()[0]));
      })
      .Case([&](kernel::LoadFirstOp load) {
        return vectorCall(load.getType(), templated("load_first", load.getCount()),
                          addressOf(load.getBase(), load.getIndex()));
      })
      .Case([&](vector::StoreOp store) {
        auto source = store.getValueToStore().getDefiningOp<kernel::IntrinsicOp>();
        bool isPair = source && store.getVectorType().getDimSize(0) >
                                    cast<VectorType>(source->getOperand(0).getType()).getDimSize(0);
        return vectorCall(store.getVectorType(), isPair ? "store_pair" : "store",
                          {addressOf(store.getBase(), store.getIndices()[0]),
                           expressionOf(store.getValueToStore())});
      })
      .Case([&](kernel::StoreFirstOp store) {
        return vectorCall(
            store.getValue().getType(), templated("store_first", store.getCount()),
            {addressOf(store.getBase(), store.getIndex()), expressionOf(store.getValue())});
      })
      .Case([&](vector::BroadcastOp splat) {
        return vectorCall(splat.getType(), "splat", expressionOf(splat.getSource()));
      })
      .Case([&](vector::FromElementsOp make) {
        return vectorCall(make.getType(), "make", expressionsOf(make.getElements()));
      })
      .Case([&](vector::ExtractOp lane) {
        return vectorCall(lane.getSourceVectorType(),
                          templated("lane", lane.getStaticPosition()[0]),
                          expressionOf(lane.getSource()));
      })
      // A vector of groups is printed as one of int32.
      .Case<vector::ShapeCastOp, vector::BitCastOp>(
          [&](auto cast) { return expressionOf(cast.getSource()); })
      .Case([&](vector::ShuffleOp shuffle) {
        return vectorCall(shuffle.getType(),
                          llvm::formatv("shuffle<{0}>", llvm::make_range(shuffle.getMask().begin(),
                                                                         shuffle.getMask().end())),
                          expressionsOf(shuffle->getOperands()));
      })
      .Case([&](vector::FMAOp fma) {
        return vectorCall(fma.getType(), "accumulate", expressionsOf(fma->getOperands()));
      })
      .Case([&](kernel::LaneFmaOp fma) {
        return vectorCall(fma.getType(), templated("fma_lane", fma.getLane()),
                          expressionsOf(fma->getOperands()));
      })
      .Case([&](arith::ConstantOp constant) {
        auto lanes = cast<DenseElementsAttr>(constant.getValue());
        if (lanes.isSplat())
          return vectorCall(lanes.getType(), "splat", literal(lanes.getSplatValue<TypedAttr>()));
        return vectorCall(lanes.getType(), "make",
                          llvm::map_to_vector(lanes.getValues<TypedAttr>(),
                                              [&](TypedAttr lane) { return literal(lane); }));
      })
      .Default(std::nullopt);
}

static bool isNumber(Value value) {
  APFloat constant(0.0F);
  return matchPattern(value, m_ConstantFloat(&constant)) && !constant.isNaN();
}

Intrinsic CpuPrinter::vectorArithmetic(Operation *op) {
  Type type = op->getResult(0).getType();
  SmallVector<Expression> operands = expressionsOf(op->getOperands());
  if (auto compare = dyn_cast<arith::CmpFOp>(op)) {
    StringRef relation = stringifyCmpFPredicate(compare.getPredicate());
    if (relation == "ogt" || relation == "oge")
      std::swap(operands[0], operands[1]);
    StringRef name = llvm::StringSwitch<StringRef>(relation)
                         .Case("oeq", "eq")
                         .Case("une", "ne")
                         .Cases({"olt", "ogt"}, "lt")
                         .Cases({"ole", "oge"}, "le")
                         .Default("");
    Type compared = compare.getLhs().getType();
    return name.empty() ? Intrinsic()
                        : maskOfComparison(vectorCall(compared, name, operands), compared);
  }
  if (auto reduction = dyn_cast<vector::ReductionOp>(op);
      reduction && reduction.getKind() == vector::CombiningKind::ADD)
    return vectorCall(reduction.getSourceVectorType(), "reduce_add", operands);
  if (auto reduction = dyn_cast<vector::ReductionOp>(op);
      reduction && reduction.getKind() == vector::CombiningKind::MAXIMUMF)
    return vectorCall(reduction.getSourceVectorType(), "reduce_max", operands);
  if (isa<arith::SelectOp>(op) && !isa<VectorType>(op->getOperand(0).getType()))
    operands[0] = call("vm_splat", operands[0]);
  if (isa<arith::MaximumFOp, arith::MinimumFOp>(op) && llvm::any_of(op->getOperands(), isNumber)) {
    if (isNumber(op->getOperand(0)))
      std::swap(operands[0], operands[1]);
    return vectorCall(type, isa<arith::MaximumFOp>(op) ? "max_const" : "min_const", operands);
  }
  StringRef name = op->getName().stripDialect();
  name = llvm::StringSwitch<StringRef>(name)
             .Cases({"addf", "subf", "mulf", "divf", "negf", "absf"}, name.drop_back())
             .Cases({"addi", "subi", "andi", "ori", "xori", "shli"}, name.drop_back())
             .Cases({"maximumf", "minimumf", "shrsi"}, name.take_front(3))
             .Cases({"fma", "sqrt", "floor", "ceil", "select"}, name)
             .Case("roundeven", "round")
             .Case("bitcast", "bits")
             .Default("");
  return name.empty() ? Intrinsic() : vectorCall(type, name, operands);
}

Intrinsic CpuPrinter::targetExpression(Operation *op) {
  if (auto scratch = dyn_cast<kernel::ScratchOp>(op))
    return cCast(pointerType(scratch), infix({"(char *)castnn_scratch(call)"}, "+",
                                             {std::to_string(scratch.getOffset())}));
  if (isa<kernel::FollowsOp>(op))
    return call("castnn_follows", {{"call"}});
  if (auto query = dyn_cast<kernel::HasFeatureOp>(op))
    return call("castnn_has", {{"call"}, {"CASTNN_EXTENSION_" + query.getFeature().upper()}});
  if (auto intrinsic = dyn_cast<kernel::IntrinsicOp>(op)) {
    std::string name = intrinsic.getCallee().str();
    if (std::optional<uint64_t> lane = intrinsic.getLane())
      name += "<" + std::to_string(*lane) + ">";
    SmallVector<Expression> arguments = expressionsOf(op->getOperands());
    return isa<VectorType>(intrinsic.getType()) ? vectorCall(intrinsic.getType(), name, arguments)
                                                : call("castnn_" + name, arguments);
  }
  if (auto fault = dyn_cast<kernel::FaultOp>(op))
    return call("castnn_fault", {{"call"}, {std::to_string(fault.getCode())}});
  if (auto prefetch = dyn_cast<memref::PrefetchOp>(op))
    return call("castnn_prefetch", expressionsOf(prefetch->getOperands()));
  if (Intrinsic tiles =
          tileIntrinsic(op, [&](Value base, Value index) { return addressOf(base, index); }))
    return tiles;
  if (llvm::none_of(op->getOperandTypes(), llvm::IsaPred<VectorType>) &&
      llvm::none_of(op->getResultTypes(), llvm::IsaPred<VectorType>))
    return std::nullopt;
  if (Intrinsic lanes = laneVectors(op))
    return lanes;
  if (Intrinsic half = halfVectors(op))
    return half;
  if (Intrinsic integers = integerVectors(op))
    return integers;
  if (Intrinsic movement = vectorMovement(op))
    return movement;
  return op->getNumResults() == 1 ? vectorArithmetic(op) : std::nullopt;
}

} // namespace castnn

// What OpenCL C adds to the C-family printer: types, address spaces, vectors and work-items.
#include "targets/opencl/print/OpenCLPrinter.h"

#include "compiler/support/EmbeddedFile.h"
#include "dialects/graph/GraphOps.h"
#include "dialects/kernel/KernelOps.h"
#include "dialects/opencl/PackOps.h"
#include "targets/bundle/LineWrapping.h"
#include "targets/opencl/print/IndexWidth.h"
#include "targets/opencl/print/LaunchFacts.h"
#include "targets/opencl/print/NarrowSizes.h"
#include "targets/print/CPrinter.h"
#include "targets/print/KernelComments.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace castnn {
llvm::ArrayRef<EmbeddedFile> openclPrelude();
} // namespace castnn

namespace castnn::opencl {
namespace {

bool isLocal(Value pointer) { return cast<MemRefType>(pointer.getType()).getMemorySpaceAsInt(); }

int64_t bytesOf(VectorType type) {
  return type.getNumElements() * graph::elementBytes(type.getElementType());
}

bool isApproximate(Operation *op) {
  auto flags = dyn_cast<arith::ArithFastMathInterface>(op);
  return flags && flags.getFastMathFlagsAttr() &&
         arith::bitEnumContainsAny(flags.getFastMathFlagsAttr().getValue(),
                                   arith::FastMathFlags::afn);
}

class OpenCLPrinter : public CPrinter {
public:
  OpenCLPrinter(const LaunchFacts &facts, const DeviceKernel &needs, bool hasLongIndices)
      : facts(facts), needs(needs), indexBits(hasLongIndices ? 64 : 32) {}

private:
  /// Each pointer arrives as a buffer and an offset in bytes; see runtime/opencl. For weights, a
  /// null buffer stands for the first pointer's.
  void printPrologue(func::FuncOp kernel, StringRef symbol) override {
    SmallVector<std::string> parameters, pointers;
    for (const BlockArgument argument : kernel.getArguments()) {
      const std::string declaration = declare(argument), name = expressionOf(argument).text;
      const bool readOnly =
          kernel.getArgAttr(argument.getArgNumber(), kernel::readOnlyAttrName) != nullptr;
      parameters.push_back(
          llvm::formatv("global {0}char *{1}{2}_buffer, uint {2}_offset", readOnly ? "const " : "",
                        facts.overlaps[argument.getArgNumber()] ? "" : "restrict ", name));
      std::string buffer = name + "_buffer";
      if (argument.getArgNumber() > 0 && facts.areWeights[argument.getArgNumber()] &&
          facts.areWeights[0])
        buffer = llvm::formatv("({0} ? {0} : {1}_buffer)", buffer,
                               expressionOf(kernel.getArgument(0)).text);
      pointers.push_back(llvm::formatv("{0} = ({1})({2} + {3}_offset);", declaration,
                                       pointerType(argument), buffer, name));
    }
    if (needs.reportsFaults)
      parameters.emplace_back("global int *fault_flag, int fault_origin");
    if (facts.groupSize)
      line("__attribute__((reqd_work_group_size(" + Twine(facts.groupSize) + ", 1, 1)))");
    line("kernel void " + symbol + "(\n    " + llvm::join(parameters, ",\n    ") + ") {");
    for (const std::string &pointer : pointers)
      line(pointer);
    if (needs.needsTensorCores)
      line("CASTNN_WARPS(" + Twine(facts.groupSize) + ");");
  }

  std::string scalarType(Type type, bool isUnsigned) override {
    if (type.isF32() || type.isF64())
      return type.isF32() ? "float" : "double";
    if (isa<FloatType>(type))
      return "ushort";
    const unsigned bits = type.isIndex() ? indexBits : type.getIntOrFloatBitWidth();
    if (bits == 1)
      return "bool";
    return std::string(isUnsigned ? "u" : "") + (bits == 8    ? "char"
                                                 : bits == 16 ? "short"
                                                 : bits == 32 ? "int"
                                                              : "long");
  }

  /// A vector of bools is what comparing floats gives: all bits set in a lane that holds.
  std::string vectorType(VectorType type) override {
    const Type element = type.getElementType();
    // The int8 of a dot product stay in their packs, and OpenCL has no vector of one lane.
    if (element.isInteger(8) && type.getNumElements() == 16)
      return "int4";
    if (type.getNumElements() == 1)
      return scalarType(element, false);
    return (element.isInteger(1) ? "int" : scalarType(element, false)) +
           std::to_string(type.getNumElements());
  }

  std::string typeName(Type type) {
    auto vector = dyn_cast<VectorType>(type);
    return vector ? vectorType(vector) : scalarType(type, false);
  }

  std::string memoryQualifier(Value pointer) override {
    while (auto offset = pointer.getDefiningOp<kernel::OffsetOp>())
      pointer = offset.getBase();
    return isLocal(pointer) ? "local " : pointer.getDefiningOp<memref::AllocaOp>() ? "" : "global ";
  }

  std::string mathFunction(StringRef name, Type) override { return name.str(); }

  Expression bitcastScalar(const Expression &value, Type from, Type to) override {
    return call("as_" + typeName(to), cCast(typeName(from), value));
  }

  /// The vector at `pointer[index]`, as something to read or assign to; nothing if it may be
  /// misaligned.
  std::optional<Expression> alignedVector(Value pointer, Value index, VectorType type,
                                          bool isConst) {
    if (!facts.isAligned(pointer, index, bytesOf(type)))
      return std::nullopt;
    const std::string cast =
        memoryQualifier(pointer) + (isConst ? "const " : "") + vectorType(type);
    return prefix("*", {cCast(cast + " *", addressOf(pointer, index)).text});
  }

  Expression vectorLiteral(VectorType type, SmallVector<Expression> lanes) {
    if (type.getElementType().isInteger(1))
      for (Expression &lane : lanes)
        lane = prefix("-", cCast("int", lane));
    return {call("(" + vectorType(type) + ")", lanes).text, Expression::Binding::Prefix};
  }

  /// What makes a vector out of scalars or memory.
  std::optional<Expression> vectorSource(Operation *op, VectorType type) {
    if (isa<vector::BroadcastOp, vector::FromElementsOp>(op))
      return vectorLiteral(type, expressionsOf(op->getOperands()));
    if (auto load = dyn_cast<vector::LoadOp>(op))
      return alignedVector(load.getBase(), load.getIndices()[0], type, /*isConst=*/true)
          .value_or(call("vload4", {{"0"}, addressOf(load.getBase(), load.getIndices()[0])}));
    auto constant = dyn_cast<arith::ConstantOp>(op);
    if (!constant)
      return std::nullopt;
    auto elements = cast<DenseElementsAttr>(constant.getValue());
    SmallVector<Expression> lanes;
    for (const Attribute lane : elements.getValues<Attribute>())
      if (lanes.empty() || !elements.isSplat())
        lanes.push_back(literal(cast<TypedAttr>(lane)));
    return vectorLiteral(type, lanes);
  }

  /// The bits of a vector of integers, as an unsigned vector.
  Expression unsignedLanes(Value vector) {
    return call("as_u" + typeName(vector.getType()), expressionOf(vector));
  }

  Expression vectorConversion(Operation *op) {
    const Value operand = op->getOperand(0);
    const Type from = getElementTypeOrSelf(operand), to = getElementTypeOrSelf(op->getResult(0));
    const std::string result = typeName(op->getResult(0).getType());
    if (isa<arith::BitcastOp>(op))
      return call("as_" + result, expressionOf(operand));
    if (from.isF16() || from.isBF16())
      return call(from.isF16() ? "castnn_from_f16x4" : "castnn_from_bf16x4", expressionOf(operand));
    if (to.isF16() || to.isBF16()) {
      // MLIR folds a conversion of integers and the rounding of its result into one op.
      const Expression lanes =
          isa<arith::UIToFPOp>(op) ? unsignedLanes(operand) : expressionOf(operand);
      return call(to.isF16() ? "castnn_to_f16x4" : "castnn_to_bf16x4",
                  from.isF32() ? lanes : call("convert_float4", lanes));
    }
    // Only a conversion to an unsigned type is sure to wrap around.
    if (isa<arith::TruncIOp, arith::FPToUIOp>(op))
      return call("as_" + result, call("convert_u" + result, expressionOf(operand)));
    if (!isa<arith::ExtUIOp, arith::UIToFPOp>(op))
      return call("convert_" + result, expressionOf(operand));
    return call("convert_" + result,
                from.isInteger(1) ? prefix("-", expressionOf(operand)) : unsignedLanes(operand));
  }

  /// OpenCL's operators and functions take vectors as they take scalars.
  std::optional<Expression> vectorArithmetic(Operation *op) {
    const SmallVector<Expression> operands = expressionsOf(op->getOperands());
    if (isa<arith::SelectOp>(op))
      return conditional(operands[0], operands[1], operands[2]);
    if (isa<arith::CmpFOp>(op))
      return comparison(op);
    if (isa<vector::BitCastOp, vector::ShapeCastOp>(op))
      return typeName(op->getOperand(0).getType()) == typeName(op->getResult(0).getType())
                 ? operands[0]
                 : call("as_" + typeName(op->getResult(0).getType()), operands);
    if (isa<kernel::DotOp>(op))
      return call("castnn_dot_int8", operands);
    if (isa<CastOpInterface>(op))
      return vectorConversion(op);
    if (isa<FloatType>(getElementTypeOrSelf(op->getResult(0))))
      return floatArithmetic(op);
    if (isa<arith::ShRUIOp>(op))
      return call("as_" + typeName(op->getResult(0).getType()),
                  infix(unsignedLanes(op->getOperand(0)), ">>", unsignedLanes(op->getOperand(1))));
    const StringRef symbol = llvm::StringSwitch<StringRef>(op->getName().stripDialect())
                                 .Case("addi", "+")
                                 .Case("subi", "-")
                                 .Case("shli", "<<")
                                 .Case("shrsi", ">>")
                                 .Case("muli", "*")
                                 .Case("andi", "&")
                                 .Case("ori", "|")
                                 .Case("xori", "^")
                                 .Default("");
    return symbol.empty() ? std::nullopt : std::optional(infix(operands[0], symbol, operands[1]));
  }

  /// OpenCL C has no overloading but that of its built-ins, which want operands of one exact type.
  Expression extreme(Operation *op) {
    const StringRef name = op->getName().stripDialect();
    const Type type = op->getResult(0).getType();
    const SmallVector<Expression> operands = expressionsOf(op->getOperands());
    if (name.ends_with("f"))
      return call("castnn_" + name.take_front(3) + "_" + typeName(type), operands);
    const bool literalsAreExact = isa<VectorType>(type) || (type.isIndex() && indexBits == 32);
    if (literalsAreExact && name.ends_with("si"))
      return call(name.take_front(3), operands);
    const std::string exact = type.isInteger(1) ? "int" : scalarType(type, name.ends_with("ui"));
    return cCast(typeName(type),
                 call(name.take_front(3), {cCast(exact, operands[0]), cCast(exact, operands[1])}));
  }

  /// Where OpenCL's operators would round otherwise than IEEE's; see prelude.cl.
  std::optional<Expression> roundedArithmetic(Operation *op) {
    if (!isa<math::FmaOp, arith::DivFOp, math::SqrtOp, math::RsqrtOp>(op))
      return std::nullopt;
    const Type type = op->getResult(0).getType();
    const bool isSingle = getElementTypeOrSelf(type).isF32();
    if (isa<math::FmaOp>(op))
      return call(isSingle ? "castnn_fma" : "fma", expressionsOf(op->getOperands()));
    if (!isSingle)
      return std::nullopt;
    const SmallVector<Expression> operands = expressionsOf(op->getOperands());
    const std::string divide = "castnn_divide_" + typeName(type);
    if (isa<arith::DivFOp>(op))
      return call(divide, operands);
    const Expression root = call("castnn_sqrt_" + typeName(type), operands);
    return isa<math::SqrtOp>(op) ? root : call(divide, {cCast(typeName(type), {"1.0f"}), root});
  }

  /// How many elements of `pointer` have the bytes of `packs`.
  static int64_t elementsIn(VectorType packs, Value pointer) {
    return bytesOf(packs) / graph::elementBytes(getElementTypeOrSelf(pointer));
  }

  Expression loadPacks(Value base, Value index) {
    auto type = VectorType::get(4, IntegerType::get(base.getContext(), 32));
    const Expression unaligned =
        call("vload" + Twine(elementsIn(type, base)), {{"0"}, addressOf(base, index)});
    return alignedVector(base, index, type, /*isConst=*/true).value_or(call("as_int4", unaligned));
  }

  /// The functions are those of packs.cl and warpgroups.cl.
  std::optional<Expression> packExpression(Operation *op) {
    const std::string name = op->getName().stripDialect().str();
    if (isApproximate(op)) {
      const std::string stem = isa<arith::DivFOp>(op) ? "divide" : name.substr(0, 3);
      return call("castnn_fast_" + stem + "_" + typeName(op->getResult(0).getType()),
                  expressionsOf(op->getOperands()));
    }
    if (auto prefetch = dyn_cast<memref::PrefetchOp>(op))
      return call("castnn_prefetch", addressOf(prefetch.getMemref(), prefetch.getIndices()[0]));
    if (!isa<OpenCLDialect>(op->getDialect()))
      return std::nullopt;
    if (auto load = dyn_cast<LoadPacksOp>(op))
      return load.getAhead() && facts.isAligned(load.getBase(), load.getIndex(), 16)
                 ? call("castnn_load_ahead", addressOf(load.getBase(), load.getIndex()))
                 : loadPacks(load.getBase(), load.getIndex());
    if (auto load = dyn_cast<LoadMatricesOp>(op))
      return call("castnn_" + name, addressOf(load.getBase(), load.getIndex()));
    if (auto start = dyn_cast<StartProductsOp>(op))
      return call("castnn_" + name, {{start.getInput().str()},
                                     {typeName(getElementTypeOrSelf(start.getSums()))},
                                     {std::to_string(start.getColumns())},
                                     expressionOf(start.getLhs()),
                                     addressOf(start.getRhs(), start.getIndex()),
                                     expressionOf(start.getSums())});
    if (auto await = dyn_cast<AwaitProductsOp>(op))
      return call("castnn_" + name, {{typeName(getElementTypeOrSelf(await.getSums()))},
                                     {std::to_string(await.getColumns())},
                                     expressionOf(await.getSums())});
    SmallVector<Expression> arguments = expressionsOf(op->getOperands());
    if (auto mma = dyn_cast<MmaOp>(op))
      return call("castnn_mma_" + mma.getInput(), arguments);
    if (auto shuffle = dyn_cast<ShuffleXorOp>(op))
      arguments.push_back({std::to_string(shuffle.getMask())});
    if (auto await = dyn_cast<AwaitCopiesOp>(op))
      arguments.push_back({std::to_string(await.getPending())});
    return call("castnn_" + name, arguments);
  }

  /// What is not aligned cannot be copied in the background.
  void printCopy(CopyAsyncOp copy) {
    constexpr int64_t bytes = 16;
    const Expression to = addressOf(copy.getTo(), copy.getToIndex());
    const Expression inside = expressionOf(copy.getInside());
    if (facts.isAligned(copy.getFrom(), copy.getFromIndex(), bytes))
      return line(
          call("castnn_copy_async", {to, addressOf(copy.getFrom(), copy.getFromIndex()), inside})
              .text +
          ";");
    const Expression packs =
        conditional(inside, loadPacks(copy.getFrom(), copy.getFromIndex()), {"(int4)(0)"});
    line(call("vstore4", {packs, {"0"}, to}).text + ";");
  }

  /// `value` may be of another type than the elements of `base`.
  void printStore(Value value, Value base, Value index) {
    auto type = cast<VectorType>(value.getType());
    if (const std::optional<Expression> place = alignedVector(base, index, type, /*isConst=*/false))
      return line(place->text + " = " + expressionOf(value).text + ";");
    const Type element = getElementTypeOrSelf(base);
    const std::string count = std::to_string(elementsIn(type, base));
    const Expression elements =
        element == type.getElementType()
            ? expressionOf(value)
            : call("as_" + scalarType(element, false) + count, expressionOf(value));
    line(call("vstore" + count, {elements, {"0"}, addressOf(base, index)}).text + ";");
  }

  std::optional<Expression> targetExpression(Operation *op) override {
    using namespace arith;
    if (std::optional<Expression> onPacks = packExpression(op))
      return onPacks;
    if (auto id = dyn_cast<kernel::IdOp>(op))
      return cCast(typeName(id.getType()),
                   call("get_" + kernel::stringifyIdKind(id.getKind()) + "_id",
                        Expression{std::to_string(id.getDim())}));
    if (auto extract = dyn_cast<vector::ExtractOp>(op))
      return extract.getSourceVectorType().getNumElements() == 1
                 ? expressionOf(extract.getSource())
                 : postfix(expressionOf(extract.getSource()),
                           ".s" + Twine(extract.getStaticPosition()[0]));
    if (isa<MaximumFOp, MinimumFOp, MaxSIOp, MinSIOp, MaxUIOp, MinUIOp>(op))
      return extreme(op);
    if (std::optional<Expression> rounded = roundedArithmetic(op))
      return rounded;
    auto type =
        op->getNumResults() == 1 ? dyn_cast<VectorType>(op->getResult(0).getType()) : nullptr;
    if (!type)
      return std::nullopt;
    const std::optional<Expression> source = vectorSource(op, type);
    return source ? source : vectorArithmetic(op);
  }

  bool printTargetStatement(Operation *op) override {
    if (isa<kernel::BarrierOp>(op)) {
      line("barrier(CLK_LOCAL_MEM_FENCE);");
    } else if (auto fault = dyn_cast<kernel::FaultOp>(op)) {
      line("atomic_cmpxchg(fault_flag, 0, fault_origin + " + Twine(fault.getCode()) + ");");
    } else if (auto array = dyn_cast<memref::AllocaOp>(op)) {
      // `wgmma` reads local memory in blocks of 128 bytes.
      const int alignment = needs.needsWarpgroups && isLocal(array) ? 128 : 16;
      line(memoryQualifier(array) + storageType(array.getType().getElementType()) + " " +
           expressionOf(array).text + "[" + Twine(array.getType().getNumElements()) +
           "] __attribute__((aligned(" + Twine(alignment) + ")));");
    } else if (auto store = dyn_cast<vector::StoreOp>(op)) {
      printStore(store.getValueToStore(), store.getBase(), store.getIndices()[0]);
    } else if (auto packs = dyn_cast<StorePacksOp>(op)) {
      printStore(packs.getValue(), packs.getBase(), packs.getIndex());
    } else if (auto copy = dyn_cast<CopyAsyncOp>(op)) {
      printCopy(copy);
    } else {
      return false;
    }
    return true;
  }

  const LaunchFacts &facts;
  const DeviceKernel &needs;
  const unsigned indexBits;
};

/// What the runtime must know about a kernel before it builds it.
DeviceKernel describe(func::FuncOp function) {
  DeviceKernel kernel;
  auto isDouble = [](Type type) { return getElementTypeOrSelf(type).isF64(); };
  auto isLong = [](Type type) { return getElementTypeOrSelf(type).isInteger(64); };
  kernel.needsDoubles = llvm::any_of(function.getArgumentTypes(), isDouble);
  kernel.needsLongs = llvm::any_of(function.getArgumentTypes(), isLong);
  function.walk([&](Operation *op) {
    kernel.needsDoubles |= llvm::any_of(op->getResultTypes(), isDouble);
    kernel.needsLongs |= llvm::any_of(op->getResultTypes(), isLong);
    kernel.reportsFaults |= isa<kernel::FaultOp>(op);
    kernel.needsTensorCores |= isa<MmaOp, StartProductsOp>(op);
    kernel.needsWarpgroups |= isa<StartProductsOp>(op);
    kernel.needsHalves |= isa<HalfFmaOp>(op);
    if (auto array = dyn_cast<memref::AllocaOp>(op); array && isLocal(array))
      kernel.localBytes +=
          array.getType().getNumElements() * graph::elementBytes(array.getType().getElementType());
  });
  return kernel;
}

} // namespace

LogicalResult printKernels(ModuleOp module, StringRef prefix, Plan &plan) {
  FailureOr<llvm::StringMap<LaunchFacts>> allFacts = gatherLaunchFacts(module);
  if (failed(allFacts))
    return failure();
  const KernelComments comments(module);
  plan.devicePrelude = openclPrelude().front().text;
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    const auto launched = allFacts->find(function.getName());
    if (launched == allFacts->end())
      continue;
    const LaunchFacts &facts = launched->second;
    const bool hasLongIndices = needsLongIndices(function, facts);
    if (facts.sizeTable && !hasLongIndices)
      narrowSizes(function, facts);
    DeviceKernel kernel = describe(function);
    kernel.name = (prefix + function.getName()).str();
    kernel.groupSize = facts.groupSize;
    kernel.needsLongs |= hasLongIndices;
    const FailureOr<std::string> source =
        OpenCLPrinter(facts, kernel, hasLongIndices).print(function, kernel.name);
    if (failed(source))
      return failure();
    kernel.source = wrapLongLines("\n" + comments.on(function) + *source);
    plan.deviceKernels.push_back(std::move(kernel));
  }
  auto takesPacks = [](const DeviceKernel &k) { return k.needsTensorCores || k.needsHalves; };
  if (llvm::any_of(plan.deviceKernels, takesPacks))
    plan.devicePrelude += openclPrelude()[1].text;
  if (llvm::any_of(plan.deviceKernels, std::mem_fn(&DeviceKernel::needsWarpgroups)))
    plan.devicePrelude += openclPrelude()[2].text;
  return success();
}

} // namespace castnn::opencl

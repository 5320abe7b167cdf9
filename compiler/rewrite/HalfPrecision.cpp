// Changes the element types of tensors in place, and adds the conversions that this takes.
#include "compiler/rewrite/HalfPrecision.h"

#include "compiler/expand/Expand.h"
#include "compiler/rewrite/Graph.h"
#include "compiler/rewrite/Regions.h"
#include "compiler/rewrite/Widening.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace castnn::graph;

namespace castnn {

Type halfTypeFor(Precision precision, MLIRContext *context) {
  switch (precision) {
  case Precision::Fp16: return Float16Type::get(context);
  case Precision::Bf16: return BFloat16Type::get(context);
  default: return nullptr;
  }
}

static bool isPlainRead(OpOperand &use) {
  auto read = dyn_cast<ReadOp>(use.getOwner());
  return read ? !read.getPadding() : isa<GatherOp>(use.getOwner());
}

/// For a read or a gather whose tensor has become one of `half`.
static void widenResult(Operation *read, Type half) {
  OpBuilder ir(read->getNextNode());
  Value element = read->getResult(0);
  element.setType(half);
  auto widened = arith::ExtFOp::create(ir, read->getLoc(), ir.getF32Type(), element);
  element.replaceAllUsesExcept(widened, widened);
}

/// Gives `tensor` and its views the element type `half`, and widens what is read from them.
static void retype(Value tensor, Type half) {
  tensor.setType(typeOf(tensor).clone(half));
  for (Operation *user : tensor.getUsers()) {
    if (auto view = dyn_cast<ViewOp>(user))
      retype(view, half);
    else if (isa<ReadOp, GatherOp>(user))
      widenResult(user, half);
  }
}

/// Null if some weights would overflow, or too many be denormal.
static HostTensor roundedWeights(const HostTensor &weights, Type half) {
  HostTensor rounded = roundedTo(weights, half);
  HostTensor seen = roundedTo(rounded, weights.elementType());
  double size = 0;
  double error = 0;
  for (auto [exact, near] : llvm::zip_equal(weights.values<float>(), seen.values<float>())) {
    size += double{exact} * exact;
    error += (double{exact} - near) * (double{exact} - near);
  }
  double ulp = std::ldexp(1.0, 1 - static_cast<int>(cast<FloatType>(half).getFPMantissaWidth()));
  return error <= size * ulp * ulp ? rounded : HostTensor();
}

/// `tensor` with `root` in the place of the tensor under its views.
static Value onRoot(Value tensor, Value root) {
  OpBuilder ir(root.getContext());
  ir.setInsertionPointAfterValue(root);
  return GraphBuilder(ir, tensor.getLoc())
      .view(root, shapeOf(tensor), throughViews(tensor).indices);
}

/// Gives weights in 16 bits, or null to leave them.
using Rounding = function_ref<HostTensor(const HostTensor &)>;

/// The constant may be both a table and a GEMM's weights, as tied embeddings are.
static void roundConstant(ConstantOp constant, Rounding round) {
  SmallVector<OpOperand *> gemms;
  SmallVector<OpOperand *> lookUps;
  allUses(constant, [&](OpOperand &use) {
    if (isa<ConvOp, MatMulOp>(use.getOwner()) && use.getOperandNumber() == 1)
      gemms.push_back(&use);
    else if (isa<GatherOp>(use.getOwner()) && elementCount(constant) >= leastTableElements)
      lookUps.push_back(&use);
    return true;
  });
  if (gemms.empty() && lookUps.empty())
    return;
  HostTensor rounded = round(constantData(constant));
  if (!rounded)
    return;
  OpBuilder ir(constant);
  Value weights = createConstant(ir, constant.getLoc(), CompressedData{rounded});
  Value table = createConstant(ir, constant.getLoc(), rounded);
  for (OpOperand *use : gemms)
    replaceOperand(*use, onRoot(use->get(), weights));
  for (OpOperand *use : lookUps) {
    replaceOperand(*use, onRoot(use->get(), table));
    widenResult(use->getOwner(), rounded.elementType());
  }
  eraseDead({weights, table});
}

static void roundConstants(func::FuncOp model, Rounding round) {
  SmallVector<ConstantOp> constants;
  model.walk([&](ConstantOp constant) {
    if (constant.getType().getElementType().isF32() && !compressedAttrOf(constant))
      constants.push_back(constant);
  });
  for (ConstantOp constant : constants)
    roundConstant(constant, round);
}

void roundWeights(func::FuncOp model, Type half) {
  roundConstants(model, [&](const HostTensor &weights) { return roundedWeights(weights, half); });
}

void storeExactWeightsIn16Bits(func::FuncOp model) {
  mlir::Builder types(model);
  roundConstants(model, [&](const HostTensor &weights) {
    HostTensor bf16 = exactlyAs(weights, types.getBF16Type());
    return bf16 ? bf16 : exactlyAs(weights, types.getF16Type());
  });
}

using Stance = function_ref<HalfOperand(OpOperand &)>;

/// `root` and the tensors that are concatenated with it, which must have one type. Empty if one of
/// them cannot be stored in 16 bits.
static llvm::SetVector<Value> tensorsToRound(Value root, Stance stance) {
  llvm::SetVector<Value> tensors;
  tensors.insert(root);
  auto allows = [&](OpOperand &use) {
    if (auto concat = dyn_cast<ConcatOp>(use.getOwner())) {
      tensors.insert(concat);
      return true;
    }
    return isPlainRead(use) || (isHeavyOp(use.getOwner()) && stance(use) != HalfOperand::Refused);
  };
  for (size_t next = 0; next < tensors.size(); ++next) {
    Value tensor = tensors[next];
    if (auto concat = tensor.getDefiningOp<ConcatOp>())
      tensors.insert_range(llvm::map_range(concat.getInputs(), rootOf));
    if (!isa_and_nonnull<ProducerOp, ConcatOp>(tensor.getDefiningOp()) || !allUses(tensor, allows))
      return {};
  }
  return tensors;
}

void roundActivations(func::FuncOp model, Type half, Stance stance) {
  // All is decided first, since a kernel's stance may depend on its operands' types.
  llvm::SetVector<Value> rounded;
  SmallVector<OpOperand *> needed;
  model.walk([&](Operation *op) {
    if (!isa<ProducerOp, ReadOp>(op))
      return;
    for (OpOperand &operand : op->getOpOperands()) {
      HalfOperand wish = stance(operand);
      if (wish >= HalfOperand::Wanted && typeOf(operand.get()).getElementType().isF32() &&
          !rounded.contains(rootOf(operand.get())))
        rounded.insert_range(tensorsToRound(rootOf(operand.get()), stance));
      if (wish == HalfOperand::Needed)
        needed.push_back(&operand);
    }
  });
  for (Value tensor : rounded) {
    if (auto producer = tensor.getDefiningOp<ProducerOp>())
      extendElementRegion(producer, [&](ElementBuilder &, Val x) { return convert(x, half); });
    retype(tensor, half);
  }

  llvm::DenseMap<std::pair<Value, Block *>, Value> copies;
  for (OpOperand *operand : needed) {
    Value tensor = operand->get();
    if (typeOf(tensor).getElementType() == half)
      continue;
    Value &copy = copies[{tensor, operand->getOwner()->getBlock()}];
    OpBuilder ir(operand->getOwner());
    if (!copy)
      copy = GraphBuilder(ir, operand->getOwner()->getLoc())
                 .map(shapeOf(tensor), [&](ElementBuilder &b) {
                   return convert(b.read(tensor, b.indices()), half);
                 });
    operand->set(copy);
  }
}

} // namespace castnn

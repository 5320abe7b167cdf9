#include "targets/cpu/generate/int8/QuantizePairs.h"

#include "compiler/emit/GraphBuilder.h"
#include "targets/cpu/generate/gemm/Extensions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace castnn::cpu {
namespace {

/// A store of floats that are clamped, rounded, moved by a zero point and truncated to 8 bits.
struct QuantizedStore {
  vector::StoreOp store;
  /// Already clamped from below, unless saturation does that.
  Value floats;
  double most = 0;
  int64_t zero = 0;
  bool isUnsigned = false;
};

/// `value` as something plus a constant.
std::pair<Value, int64_t> splitConstant(Value value) {
  APInt constant;
  if (matchPattern(value, m_ConstantInt(&constant)))
    return {Value(), constant.getSExtValue()};
  auto sum = value.getDefiningOp<arith::AddIOp>();
  if (sum && matchPattern(sum.getRhs(), m_ConstantInt(&constant)))
    return {sum.getLhs(), constant.getSExtValue()};
  return {value, 0};
}

std::optional<QuantizedStore> matchQuantizedStore(Operation *op) {
  auto store = dyn_cast<vector::StoreOp>(op);
  auto truncation = store ? store.getValueToStore().getDefiningOp<arith::TruncIOp>() : nullptr;
  if (!truncation || !store.getVectorType().getElementType().isInteger(8))
    return std::nullopt;
  auto [whole, zero] = splitConstant(truncation.getIn());
  auto rounding = whole ? whole.getDefiningOp<kernel::RoundOp>() : nullptr;
  auto upper = rounding ? rounding.getValue().getDefiningOp<arith::MinNumFOp>() : nullptr;
  auto lower = upper ? upper.getLhs().getDefiningOp<arith::MaxNumFOp>() : nullptr;
  APFloat least(0.0F);
  APFloat most(0.0F);
  if (!lower || !matchPattern(lower.getRhs(), m_ConstantFloat(&least)) ||
      !matchPattern(upper.getRhs(), m_ConstantFloat(&most)))
    return std::nullopt;
  double low = least.convertToDouble() + real(zero);
  double high = most.convertToDouble() + real(zero);
  bool isUnsigned = low >= 0;
  double minimum = isUnsigned ? 0 : INT8_MIN;
  if (!(low >= minimum && low <= high && high <= minimum + UINT8_MAX) || std::abs(zero) > UINT8_MAX)
    return std::nullopt;
  return QuantizedStore{store, low == minimum ? lower.getLhs() : lower.getResult(),
                        most.convertToDouble(), zero, isUnsigned};
}

Value originOf(Value pointer) {
  while (auto offset = pointer.getDefiningOp<kernel::OffsetOp>())
    pointer = offset.getBase();
  return pointer;
}

/// Whether `store` may come after `op` instead. A kernel reads through one argument nothing that it
/// has written through another.
bool mayPass(vector::StoreOp store, Operation &op) {
  if (op.getNumRegions() > 0 || (op.getNumResults() == 0 && !isa<memref::PrefetchOp>(op)))
    return false;
  Value written = originOf(store.getBase());
  return isa<BlockArgument>(written) && llvm::none_of(op.getOperands(), [&](Value operand) {
           return isa<MemRefType>(operand.getType()) && originOf(operand) == written;
         });
}

void storeTogether(QuantizedStore first, QuantizedStore second) {
  Builder b(OpBuilder(second.store), second.store.getLoc());
  VectorType type = first.store.getVectorType();
  Val floats = b.wrap(first.floats);
  Val pair = callIntrinsic("quantize_pair", type,
                           {floats, b.wrap(second.floats), floats.like(first.most),
                            b.integer(first.zero, b.ir().getI32Type())},
                           first.isUnsigned ? 1 : 0);
  auto [from, offset] = splitConstant(first.store.getIndices()[0]);
  if (first.store.getBase() == second.store.getBase() &&
      splitConstant(second.store.getIndices()[0]) == std::pair(from, offset + type.getDimSize(0))) {
    pair.get().setType(VectorType::get(2 * type.getDimSize(0), type.getElementType()));
    second.store.erase();
  } else {
    second.store.getValueToStoreMutable().assign(callIntrinsic("second", type, {pair}).get());
  }
  first.store->moveAfter(pair.get().getDefiningOp());
  first.store.getValueToStoreMutable().assign(pair.get());
}

} // namespace

void quantizeInPairs(Operation *kernel) {
  kernel->walk([](Block *block) {
    std::optional<QuantizedStore> waiting;
    for (Operation &op : llvm::make_early_inc_range(*block)) {
      std::optional<QuantizedStore> next = matchQuantizedStore(&op);
      if (waiting && next && waiting->most == next->most && waiting->zero == next->zero &&
          waiting->isUnsigned == next->isUnsigned) {
        storeTogether(*waiting, *next);
        waiting.reset();
      } else if (next || (waiting && !mayPass(waiting->store, op))) {
        waiting = next;
      }
    }
  });
  eraseDeadOps(kernel->getRegion(0).front());
}

} // namespace castnn::cpu

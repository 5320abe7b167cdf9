#include "targets/cpu/generate/map/PackedLanes.h"

#include "compiler/emit/AffineIndex.h"
#include "compiler/generate/LaneOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::arith;

namespace castnn::cpu {

int64_t resultsPerLane(Region &body) {
  auto isElementwise = [](Operation &op) {
    if (auto read = dyn_cast<graph::ReadOp>(op))
      return !read.getPadding();
    return isa<ArithDialect, math::MathDialect>(op.getDialect()) && op.getNumResults() == 1;
  };
  Type type = graph::yieldedBy(body)[0].getType();
  if (!isa<IntegerType>(type) || bitsOfLane(type) > 16 ||
      !llvm::all_of(body.front().without_terminator(), isElementwise))
    return 1;
  return type.isInteger(16) ? 2 : 4;
}

namespace {

/// Has each value in the form that its users ask for. A *packed* one is a single vector of
/// `fields`, where a bool has all its bits set or none. Otherwise it is a vector for each *part*.
class PackedEmitter {
public:
  PackedEmitter(KernelBuilder &k, ArrayRef<Index> indices, int64_t parts, int64_t width)
      : k(k), indices(indices), parts(parts), whole(Lanes::full(width)),
        field(k.ir().getIntegerType(32 / parts)) {}

  void store(Value value, const Pointer &to) {
    Val fields = packed(value);
    if (value.getType().isInteger(1))
      fields = fields & repeated(k.integer(1, field));
    inPart(to, 0).storeGroups(call("same", fields, groupsType()));
  }

private:
  VectorType groupsType() const { return VectorType::get({whole.width, parts}, field); }

  Pointer inPart(const Pointer &pointer, const Index &lane) const {
    return Pointer(pointer.origin(), inLane(pointer.displacement(), lane));
  }
  Pointer pointerOf(graph::ReadOp read) {
    return k.at(read.getTensor(), applyMap(read.getMap(), indices));
  }

  Val call(const Twine &function, ArrayRef<Val> arguments, Type type = {}) {
    return k.create<kernel::IntrinsicOp>(
        type ? type : VectorType::get(whole.width, k.ir().getI32Type()),
        k.ir().getStringAttr(function), valuesOf(arguments), /*lane=*/nullptr);
  }
  Val onFields(StringRef function, bool isUnsigned, Val lhs, Val rhs) {
    return call(function + "_fields<" + (isUnsigned ? "uint" : "int") + Twine(32 / parts) + "_t>",
                {lhs, rhs});
  }

  /// A scalar or a vector as int32, from 0 up to what a field holds.
  Val asField(Val value) {
    Type int32 = k.ir().getI32Type();
    if (auto truncation = value.get().getDefiningOp<TruncIOp>();
        truncation && value.elementType() == field)
      value = k.wrap(truncation.getIn());
    if (value.elementType().isInteger(1))
      value = k.create<ExtSIOp>(value.lanes() ? VectorType::get(whole.width, int32) : int32,
                                value.get());
    return convert(value, int32) & ((1 << (32 / parts)) - 1);
  }
  Val repeated(Val scalar) {
    return broadcast(asField(scalar) * (parts == 4 ? 0x01010101 : 0x00010001), whole.width);
  }

  /// A scalar if it does not vary.
  Val inPart(Value value, int64_t part) {
    if (Value known = unpacked.lookup({value, part}))
      return k.wrap(known);
    Operation *op = value.getDefiningOp();
    Val result;
    if (auto read = dyn_cast<graph::ReadOp>(op)) {
      result = inPart(pointerOf(read), whole.index() + part * whole.width).load(whole);
    } else {
      Vals operands = llvm::map_to_vector<4>(op->getOperands(),
                                             [&](Value operand) { return inPart(operand, part); });
      bool varies = llvm::any_of(operands, [](Val operand) { return operand.lanes() != 0; });
      for (Val &operand : operands)
        operand = broadcast(operand, varies ? whole.width : 0);
      result = k.apply(op->getName().getStringRef(), valuesOf(operands),
                       varies ? VectorType::get(whole.width, value.getType()) : value.getType(),
                       op->getAttrs());
    }
    unpacked[{value, part}] = result.get();
    return result;
  }

  Val packed(Value value) {
    if (Val known = fieldsOf.lookup(value))
      return known;
    Val result = packedOp(value.getDefiningOp());
    if (!result && inPart(value, 0).lanes() == 0)
      result = repeated(inPart(value, 0));
    if (!result) {
      Vals vectors;
      for (int64_t part = 0; part < parts; ++part)
        vectors.push_back(broadcast(asField(inPart(value, part)), whole.width));
      result = call("pack", vectors);
    }
    return fieldsOf[value] = result;
  }

  Val packedRead(graph::ReadOp read) {
    Pointer from = pointerOf(read);
    bool isBool = read.getType().isInteger(1);
    if (from.displacement().strideOf(Lanes::variable) != 1 || (isBool && parts != 4))
      return {};
    Val fields = call("same", inPart(from, 0).loadGroups(groupsType()));
    return isBool ? ~onFields("eq", true, fields, fields.like(0)) : fields;
  }

  Val packedComparison(CmpIOp op, Val lhs, Val rhs) {
    StringRef predicate = stringifyCmpIPredicate(op.getPredicate());
    if (predicate.ends_with("gt") || predicate.ends_with("le"))
      std::swap(lhs, rhs);
    Val result =
        onFields(predicate.size() == 2 ? "eq" : "lt", predicate.starts_with("u"), lhs, rhs);
    return predicate.ends_with("e") ? ~result : result;
  }

  /// Null if `op` has no form for fields.
  Val packedOp(Operation *op) {
    if (auto read = dyn_cast<graph::ReadOp>(op))
      return packedRead(read);
    auto fits = [&](Type type) { return type == field || type.isInteger(1); };
    if (!llvm::all_of(op->getOperandTypes(), fits))
      return {};
    auto operand = [&](unsigned number) { return packed(op->getOperand(number)); };
    auto binary = [&](auto function) {
      Val lhs = operand(0);
      return function(lhs, operand(1));
    };
    return llvm::TypeSwitch<Operation *, Val>(op)
        .Case([&](AndIOp) { return binary(std::bit_and<>()); })
        .Case([&](OrIOp) { return binary(std::bit_or<>()); })
        .Case([&](XOrIOp) { return binary(std::bit_xor<>()); })
        .Case([&](CmpIOp compare) {
          return binary([&](Val lhs, Val rhs) { return packedComparison(compare, lhs, rhs); });
        })
        .Case([&](ExtUIOp) {
          Val mask = operand(0);
          return mask & repeated(k.integer(1, field));
        })
        .Case([&](SelectOp) {
          Val mask = operand(0);
          Val ifFalse = operand(2);
          return ifFalse ^ (mask & (operand(1) ^ ifFalse));
        })
        .Case<AddIOp, SubIOp, MulIOp, MaxSIOp, MinSIOp, MaxUIOp, MinUIOp>([&](auto arithmetic) {
          if (arithmetic.getType() != field)
            return Val();
          return binary([&](Val lhs, Val rhs) {
            return onFields(op->getName().stripDialect().take_front(3), !isa<MaxSIOp, MinSIOp>(op),
                            lhs, rhs);
          });
        })
        .Default([](Operation *) { return Val(); });
  }

  KernelBuilder &k;
  ArrayRef<Index> indices;
  int64_t parts;
  Lanes whole;
  Type field;
  DenseMap<std::pair<Value, int64_t>, Value> unpacked;
  DenseMap<Value, Val> fieldsOf;
};

} // namespace

void storePacked(KernelBuilder &k, Region &body, ArrayRef<Index> indices, const Pointer &to,
                 int64_t width) {
  PackedEmitter(k, indices, resultsPerLane(body), width).store(graph::yieldedBy(body)[0], to);
}

} // namespace castnn::cpu

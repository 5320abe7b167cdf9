// Bounds the magnitude of each index from those of its operands.
#include "targets/opencl/print/IndexWidth.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace castnn::opencl {
namespace {

class Magnitudes {
public:
  explicit Magnitudes(const LaunchFacts &facts) : facts(facts) {}

  /// Takes the ops in preorder, and gives the bound of the index that `op` defines, or 0.
  double add(Operation *op) {
    if (auto loop = dyn_cast<scf::ForOp>(op))
      return bounds[loop.getInductionVar()] =
                 std::max(of(loop.getLowerBound()), of(loop.getUpperBound()));
    if (op->getNumResults() != 1 || !op->getResult(0).getType().isIndex())
      return 0;
    return bounds[op->getResult(0)] = boundOf(op);
  }

private:
  /// An index that comes from the data counts as 0, since it only moves within a tensor.
  double of(Value index) const { return bounds.lookup(index); }

  double boundOf(Operation *op) const {
    using namespace arith;
    if (APInt known; matchPattern(op, m_ConstantInt(&known)))
      return std::abs(known.signedRoundToDouble());
    if (const std::optional<int64_t> bound = facts.boundOf(op))
      return static_cast<double>(*bound);
    if (isa<AddIOp, SubIOp>(op))
      return of(op->getOperand(0)) + of(op->getOperand(1));
    if (isa<MulIOp>(op))
      return of(op->getOperand(0)) * of(op->getOperand(1));
    if (isa<DivUIOp, DivSIOp>(op) && matchPattern(op->getOperand(1), m_Constant()))
      return of(op->getOperand(0)) / of(op->getOperand(1));
    // A quotient by a size is a coordinate in a tensor, too.
    if (isa<DivUIOp, DivSIOp>(op) && facts.sizeTable)
      return 0;
    if (isa<RemUIOp, RemSIOp>(op))
      return of(op->getOperand(1));
    double most = 0;
    for (const Value operand : op->getOperands())
      most = std::max(most, of(operand));
    return most;
  }

  const LaunchFacts &facts;
  DenseMap<Value, double> bounds;
};

} // namespace

bool needsLongIndices(func::FuncOp kernel, const LaunchFacts &facts) {
  Magnitudes magnitudes(facts);
  auto check = [&](Operation *op) {
    return magnitudes.add(op) > INT32_MAX ? WalkResult::interrupt() : WalkResult::advance();
  };
  return kernel.walk<WalkOrder::PreOrder>(check).wasInterrupted();
}

} // namespace castnn::opencl

// Reads alignment and overlap off the plan's launches, and follows alignment through index
// arithmetic.
#include "targets/opencl/print/LaunchFacts.h"

#include "dialects/graph/GraphOps.h"
#include "dialects/kernel/KernelOps.h"
#include "targets/opencl/generate/Boxes.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace castnn::opencl {

constexpr int64_t largestAlignment = 16;

/// The largest power of two, up to `largestAlignment`, that is known to divide `index`.
static int64_t divisorOf(Value index) {
  if (APInt known; matchPattern(index, m_ConstantInt(&known)))
    return std::gcd(known.getSExtValue(), largestAlignment);
  Operation *op = index.getDefiningOp();
  if (isa_and_nonnull<arith::MulIOp>(op)) {
    const int64_t factor = divisorOf(op->getOperand(1));
    return factor == largestAlignment
               ? factor
               : std::min(largestAlignment, factor * divisorOf(op->getOperand(0)));
  }
  if (isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MinSIOp, arith::MaxSIOp, arith::RemUIOp>(
          op))
    return std::min(divisorOf(op->getOperand(0)), divisorOf(op->getOperand(1)));
  return 1;
}

static int64_t elementBytesOf(Value pointer) {
  return graph::elementBytes(cast<MemRefType>(pointer.getType()).getElementType());
}

bool LaunchFacts::isAligned(Value pointer, Value index, int64_t bytes) const {
  if (divisorOf(index) * elementBytesOf(pointer) % bytes != 0)
    return false;
  if (auto offset = pointer.getDefiningOp<kernel::OffsetOp>())
    return isAligned(offset.getBase(), offset.getElements(), bytes);
  if (pointer.getDefiningOp<memref::AllocaOp>())
    return bytes <= largestAlignment;
  auto argument = dyn_cast<BlockArgument>(pointer);
  return argument && isa<func::FuncOp>(argument.getOwner()->getParentOp()) &&
         alignments[argument.getArgNumber()] % bytes == 0;
}

std::optional<int64_t> LaunchFacts::boundOf(Operation *op) const {
  if (auto id = dyn_cast<kernel::IdOp>(op)) {
    if (id.getKind() == kernel::IdKind::Global || groupSize == 0)
      return workItems;
    return id.getKind() == kernel::IdKind::Local ? groupSize : workItems / groupSize;
  }
  if (auto largest = op->getAttrOfType<IntegerAttr>(largestAttrName))
    return largest.getInt();
  auto cast = dyn_cast<arith::IndexCastOp>(op);
  auto load = cast ? cast.getIn().getDefiningOp<memref::LoadOp>() : nullptr;
  APInt slot;
  if (!load || load.getMemRef() != sizeTable ||
      !matchPattern(load.getIndices().front(), m_ConstantInt(&slot)))
    return std::nullopt;
  return sizeBounds[slot.getZExtValue()];
}

static bool mayOverlap(Value first, Value second, bool hasState) {
  auto a = first.getDefiningOp<kernel::BufferOp>(), b = second.getDefiningOp<kernel::BufferOp>();
  if (!a || !b)
    return false;
  auto isCallers = [](kernel::BufferOp buffer) {
    const MemorySpace space = buffer.getSpace().getValue();
    return space == MemorySpace::Input || space == MemorySpace::Output;
  };
  if (a.getSpace() != b.getSpace())
    return hasState && isCallers(a) && isCallers(b);
  return a.getIndex() == b.getIndex() && a.getStart() < b.getStart() + b.getBytes() &&
         b.getStart() < a.getStart() + a.getBytes();
}

static LogicalResult checkWorkItems(kernel::LaunchOp launch) {
  // Drivers count work-items in 32 bits, and the runtime rounds them up to whole groups.
  constexpr int64_t limit = 2'000'000'000;
  const int64_t workItems = launch.getGrid().front();
  if (workItems <= limit)
    return success();
  return emitError(launch->getParentOfType<kernel::OperationOp>().getLoc())
         << "it would take " << workItems << " work-items, above the opencl target's limit of "
         << limit;
}

static void addSizes(LaunchFacts &facts, BlockArgument table, ArrayRef<SizeExpr> sizes) {
  facts.sizeTable = table;
  facts.alignments[table.getArgNumber()] = sizeof(int32_t);
  facts.sizeBounds.resize(std::max(facts.sizeBounds.size(), sizes.size()));
  for (auto [bound, size] : llvm::zip(facts.sizeBounds, sizes))
    bound = std::max({bound, size.max(), -size.min()});
}

static void addLaunch(LaunchFacts &facts, kernel::LaunchOp launch, func::FuncOp kernel,
                      bool hasState) {
  const OperandRange arguments = launch.getArguments();
  if (facts.alignments.empty()) {
    facts.alignments.assign(arguments.size(), largestAlignment);
    facts.overlaps.resize(arguments.size());
    facts.areWeights.resize(arguments.size());
    facts.groupSize = launch.getGroup().empty() ? 0 : launch.getGroup().front();
  }
  facts.workItems = std::max(facts.workItems, launch.getGrid().front());
  for (const auto &[number, argument] : llvm::enumerate(arguments)) {
    if (auto list = argument.getDefiningOp<kernel::SizesOp>()) {
      addSizes(facts, kernel.getArgument(number), list.getSizes().getValues());
      continue;
    }
    auto buffer = argument.getDefiningOp<kernel::BufferOp>();
    const uint64_t offset =
        buffer ? buffer.getOffset() : argument.getDefiningOp<kernel::WeightsOp>().getOffset();
    facts.alignments[number] = std::gcd(facts.alignments[number], static_cast<int64_t>(offset));
    if (kernel.getArgAttr(number, kernel::readOnlyAttrName)) {
      facts.areWeights[number] = facts.areWeights[number] || !buffer;
      continue;
    }
    for (const auto &[otherNumber, other] : llvm::enumerate(arguments))
      if (otherNumber != number && mayOverlap(argument, other, hasState))
        facts.overlaps[number] = facts.overlaps[otherNumber] = true;
  }
}

FailureOr<llvm::StringMap<LaunchFacts>> gatherLaunchFacts(ModuleOp module) {
  const SymbolTable symbols(module);
  llvm::StringMap<LaunchFacts> facts;
  for (kernel::PlanOp plan : module.getOps<kernel::PlanOp>()) {
    const bool hasState =
        llvm::any_of(plan.getInputs().getAsRange<graph::PortAttr>(),
                     [](graph::PortAttr input) { return input.getState().has_value(); });
    const WalkResult result = plan.walk([&](kernel::LaunchOp launch) -> WalkResult {
      addLaunch(facts[launch.getCallee()], launch, symbols.lookup<func::FuncOp>(launch.getCallee()),
                hasState);
      return checkWorkItems(launch);
    });
    if (result.wasInterrupted())
      return failure();
  }
  return facts;
}

} // namespace castnn::opencl

#include "compiler/generate/KernelBuilder.h"

#include "compiler/emit/Views.h"
#include "compiler/memory/FusedGroups.h"
#include "compiler/memory/OperandStrides.h"
#include "compiler/memory/Placement.h"
#include "compiler/support/Counts.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace castnn {

static MemRefType pointerType(Type element) {
  return MemRefType::get(ShapedType::kDynamic, element);
}

Value planPointer(OpBuilder &steps, Value root, int64_t offset) {
  RankedTensorType type = graph::typeOf(root);
  MemRefType pointer = pointerType(type.getElementType());
  int64_t bytes = graph::elementBytes(type.getElementType());
  Location location = steps.getUnknownLoc();
  if (auto constant = root.getDefiningOp<graph::ConstantOp>())
    return kernel::WeightsOp::create(steps, location, pointer, constant.getValue(), offset * bytes);
  graph::PlaceAttr place = placeOf(root);
  Index reach = dot(domainIndices(type.getShape()), place.getStrides().asArrayRef());
  int64_t touched = type.getNumElements() == 0 ? 0 : (reach.max() + 1) * bytes;
  int64_t start = bufferStartOf(root);
  return kernel::BufferOp::create(steps, location, pointer,
                                  graph::SpaceAttr::get(steps.getContext(), place.getSpace()),
                                  place.getIndex(), place.getOffset() + offset * bytes, start,
                                  place.getOffset() - start + touched);
}

Shape stridesOf(Value tensor) {
  std::optional<Shape> strides = stridesThroughViews(tensor, storedStrides(graph::rootOf(tensor)));
  assert(strides && "memory planning copies an operand that is not strided");
  return *strides;
}

static func::FuncOp createKernel(Operation *op, StringRef kind) {
  MLIRContext *context = op->getContext();
  auto kernel =
      func::FuncOp::create(UnknownLoc::get(context), kind, FunctionType::get(context, {}, {}));
  kernel.addEntryBlock();
  return kernel;
}

KernelBuilder::KernelBuilder(PlanBuilder &plan, Operation *op, StringRef kind)
    : KernelBuilder(plan, op, createKernel(op, kind)) {}

KernelBuilder::KernelBuilder(PlanBuilder &plan, Operation *op, func::FuncOp kernel)
    : Builder(OpBuilder::atBlockEnd(&kernel.front()), kernel.getLoc()), plan(plan),
      op(kernelOpOf(op)), kernel(kernel) {}

Pointer KernelBuilder::argument(StringRef name, Value planPointer, bool readOnly) {
  Value argument =
      kernel.front().insertArgument(planPointers.size(), planPointer.getType(), location());
  planPointers.push_back(planPointer);
  readOnlyFlags.push_back(readOnly);
  return Pointer(wrap(argument).named(name));
}

/// The port at `place`, if its strides vary.
static graph::PortAttr varyingPortAt(graph::PlaceAttr place, Operation *op) {
  if (!place || place.getSpace() > MemorySpace::Output)
    return nullptr;
  auto model = op->getParentOfType<func::FuncOp>();
  graph::PortAttr port = place.getSpace() == MemorySpace::Input
                             ? graph::inputPort(model, place.getIndex())
                             : graph::outputPort(model, place.getIndex());
  return port && port.getSizes() && !port.getShape() ? port : nullptr;
}

/// The element of `root` that a kernel's argument points to, if its first access is at `offset`.
/// Kernels that differ only in the slice that they take, as in an unrolled loop, are then twins.
static int64_t originOf(Value root, graph::PortAttr varyingPort, const Index &offset) {
  // Keeps OpenCL's vectors aligned.
  constexpr int64_t granule = 4;
  int64_t end = varyingPort
                    ? productOf(varyingPort.getSizes().getValues()).min()
                    : dot(domainIndices(graph::shapeOf(root)), storedStrides(root)).max() + 1;
  return offset.min() > 0 && offset.min() < end ? offset.min() / granule * granule : 0;
}

Pointer KernelBuilder::at(Value tensor, ArrayRef<Index> indices) {
  if (auto found = relocated.find(graph::rootOf(tensor)); found != relocated.end())
    return found->second(throughViews(tensor, indices).indices);
  if (std::optional<OpBuffer> buffer = plan.opWorkspace().bufferOf(graph::rootOf(tensor))) {
    Pointer &root = rootPointers[graph::rootOf(tensor)];
    if (!root)
      root = opBuffer(*buffer);
    return root + rootOffset(tensor, indices);
  }
  ElementAddress address = addressOf(tensor, indices);
  graph::PortAttr port = varyingPortAt(address.place, op);
  Index offset = port ? offsetInPort(port, throughViews(tensor, indices).indices) : address.offset;
  Pointer &root = rootPointers[address.root];
  if (!root) {
    Operation *writer = address.root.getDefiningOp();
    bool isResult = writer && kernelOpOf(writer) == op;
    StringRef name = isResult ? "output" : address.constant ? "constants" : "input";
    int64_t origin = originOf(address.root, port, offset);
    root = argument(name, planPointer(plan.steps(), address.root, origin), !isResult) + -origin;
  }
  return root + offset;
}

Index KernelBuilder::offsetInPort(graph::PortAttr port, ArrayRef<Index> indices) {
  Index offset;
  for (auto [dim, index] : llvm::enumerate(indices))
    offset += multiply(index, size(productOf(port.getSizes().getValues().drop_front(dim + 1))));
  return offset;
}

Index KernelBuilder::size(const SizeExpr &size) {
  SizeRange range = size.range();
  if (!range.varies())
    return range.low;
  if (auto known = llvm::find(sizes, size); known != sizes.end())
    return sizeValues[known - sizes.begin()];
  assert(range.high <= INT32_MAX && "the table of sizes holds 32 bits");
  sizes.push_back(size);
  auto list = graph::SizesAttr::get(ir().getContext(), sizes);
  if (!sizeList) {
    sizeList =
        kernel::SizesOp::create(plan.steps(), location(), pointerType(ir().getI32Type()), list);
    sizeTable = argument("sizes", sizeList, /*readOnly=*/true);
  }
  sizeList.setSizesAttr(list);
  OpBuilder::InsertionGuard guard(ir());
  ir().setInsertionPointToStart(&kernel.front());
  Val value = convert((sizeTable + std::ssize(sizeValues)).load(), ir().getIndexType());
  return sizeValues.emplace_back(bind(value.named("size"), range.low, range.high));
}

Indices KernelBuilder::sizesOf(const Box &box) {
  return Indices(
      llvm::map_range(llvm::seq(box.rank()), [&](int64_t dim) { return size(box.size(dim)); }));
}

std::pair<Index, Index> KernelBuilder::split(const Index &position, const SizeExpr &divisor) {
  Index length = size(castnn::max(divisor, 1));
  if (std::optional<int64_t> constant = length.asConstant())
    return {position / *constant, position % *constant};
  if (position.max() < length.min())
    return {0, position};
  // A CPU multiplies by the reciprocal, rounded up, which is exact for dividends so small.
  unsigned positionBits = llvm::Log2_64_Ceil(position.max() + 1);
  unsigned shift = positionBits + llvm::Log2_64_Ceil(length.max());
  Index quotient;
  if (taskCount && shift + positionBits < 63) {
    Val reciprocal;
    {
      OpBuilder::InsertionGuard guard(ir());
      ir().setInsertionPointAfterValue(value(length).get());
      Val wide = convert(value(length), ir().getI64Type());
      reciprocal = (wide.like(int64_t{1} << shift) / wide + 1).named("reciprocal");
    }
    Val product = convert(value(position), ir().getI64Type()) * reciprocal;
    quotient =
        bind(convert(product >> shift, ir().getIndexType()), 0, position.max() / length.min());
  } else {
    quotient = divide(position, length);
  }
  return {quotient, bind(value(position - multiply(quotient, length)), 0, length.max() - 1)};
}

Indices KernelBuilder::delinearize(const Index &position, const Box &box) {
  if (box.isPrefix())
    return castnn::delinearize(position, box.shape());
  Indices indices(box.rank());
  Shape weights(box.rank(), 1);
  ArrayRef<Box::Axis> axes = box.axes();
  const Box::Axis *outermost =
      llvm::find_if(axes, [](const Box::Axis &axis) { return axis.bound > 1; });
  Index rest = position;
  for (const Box::Axis &axis : llvm::reverse(llvm::make_range(outermost, axes.end()))) {
    Index digit = rest;
    if (&axis != outermost)
      std::tie(rest, digit) = split(rest, axis.size);
    // Views simplify only if the range shows that the digit stays within its axis.
    if (digit.max() >= axis.bound)
      digit = bind(value(digit), 0, axis.bound - 1);
    indices[axis.dim] += digit * weights[axis.dim];
    weights[axis.dim] *= axis.bound;
  }
  return indices;
}

void KernelBuilder::relocate(Value root, std::function<Pointer(ArrayRef<Index>)> locate) {
  relocated[root] = std::move(locate);
}

Pointer KernelBuilder::weights(const HostTensor &packed, StringRef name) {
  graph::ConstantOp constant = createConstant(plan.steps(), location(), packed);
  Value pointer = planPointer(plan.steps(), constant);
  constant.erase();
  return argument(name, pointer, /*readOnly=*/true);
}

Pointer KernelBuilder::opBuffer(const OpBuffer &buffer) {
  Value pointer =
      kernel::BufferOp::create(plan.steps(), location(), pointerType(buffer.element),
                               graph::SpaceAttr::get(ir().getContext(), MemorySpace::OpWorkspace),
                               /*index=*/0, buffer.offset, buffer.offset, buffer.size);
  return argument(buffer.name, pointer, /*readOnly=*/false);
}

Pointer KernelBuilder::scratch(StringRef name, Type element, int64_t elements) {
  OpBuilder::InsertionGuard guard(ir());
  ir().setInsertionPointToStart(&kernel.front());
  int64_t bytes = roundUp(elements * graph::elementBytes(element), cacheLineBytes);
  Val memory = create<kernel::ScratchOp>(pointerType(element), scratchBytes, bytes);
  scratchBytes += bytes;
  return Pointer(memory.named(name));
}

Pointer KernelBuilder::array(StringRef name, Type element, int64_t elements, unsigned space) {
  OpBuilder::InsertionGuard guard(ir());
  ir().setInsertionPointToStart(&kernel.front());
  Attribute memorySpace = space ? ir().getI64IntegerAttr(space) : Attribute();
  auto type = MemRefType::get(elements, element, AffineMap(), memorySpace);
  return Pointer(create<memref::AllocaOp>(type).named(name));
}

Index KernelBuilder::task(const SizeExpr &count) {
  assert(!taskCount && "a kernel has one task number");
  taskCount = count;
  return bind(wrap(kernel.front().addArgument(ir().getIndexType(), location())).named("task"), 0,
              count.max() - 1);
}

Index KernelBuilder::id(kernel::IdKind kind, int64_t dim, int64_t extent) {
  Val value = create<kernel::IdOp>(ir().getIndexType(), kind, dim);
  return bind(value.named(kernel::stringifyIdKind(kind) + "_" + Twine("xyz"[dim])), 0, extent - 1);
}

void KernelBuilder::launch() {
  if (!taskCount)
    task(1);
  auto group = dyn_cast<graph::DepthFirstOp>(op);
  if (group ? llvm::any_of(group.getLayers(), graph::keepsDenormals) : graph::keepsDenormals(op))
    kernel->setAttr(graph::denormalsAttrName, ir().getUnitAttr());
  launch(taskCount->max(), {}, *taskCount);
}

void KernelBuilder::launch(ArrayRef<int64_t> grid, ArrayRef<int64_t> group,
                           ArrayRef<SizeExpr> liveGrid) {
  func::ReturnOp::create(ir(), location());
  kernel.setType(ir().getFunctionType(kernel.front().getArgumentTypes(), {}));
  for (auto [number, readOnly] : llvm::enumerate(readOnlyFlags))
    if (readOnly)
      kernel.setArgAttr(number, kernel::readOnlyAttrName, ir().getUnitAttr());
  Location where = location();
  kernel = plan.adopt(kernel);
  auto launch = kernel::LaunchOp::create(plan.steps(), where, kernel.getName(), planPointers, grid,
                                         group, graph::varyingSizes(where.getContext(), liveGrid));
  if (graph::keepsDenormals(kernel))
    launch->setAttr(graph::denormalsAttrName, UnitAttr::get(where.getContext()));
}

} // namespace castnn

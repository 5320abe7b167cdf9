#include "compiler/generate/cpu/DirectConv.h"

#include "compiler/generate/ScalarRegion.h"
#include "compiler/generate/Shapes.h"
#include "compiler/generate/cpu/Kernels.h"

using namespace mlir;

namespace castnn::cpu {

WindowLoops::WindowLoops(const ConvShape &shape, ArrayRef<int64_t> strides) {
  size_t channels = shape.dims.size();
  order = llvm::to_vector(llvm::seq(channels + 1));
  // Where neighbouring outputs are only a few elements apart, unrolled taps along the line would
  // read the same elements, which compilers then keep in registers that the sums need.
  constexpr int64_t leastDistance = 10;
  if (std::abs(strides[channels - 1]) * shape.dims.back().stride < leastDistance)
    std::rotate(order.begin(), order.end() - 2, order.end());
  for (size_t dim : order)
    loops.push_back(dim == channels ? DepthLoop{shape.inputChannels, strides[dim]}
                                    : DepthLoop{shape.dims[dim].window,
                                                shape.dims[dim].dilation * strides[dim]});
}

Indices WindowLoops::filterIndices(const Index &step) const {
  Shape extents(llvm::map_range(loops, [](DepthLoop loop) { return loop.extent; }));
  Indices at(order.size());
  for (auto [dim, index] : llvm::zip_equal(order, delinearize(step, extents)))
    at[dim] = index;
  return at;
}

/// The input's indices at the first tap of the output's `position`, which starts with the image.
static Indices windowCorner(const ConvShape &shape, Indices position, const Index &group) {
  for (auto [index, dim] : llvm::zip_equal(llvm::drop_begin(position), shape.dims))
    index = index * dim.stride - dim.pad;
  return joined(position, group * shape.inputChannels);
}

static std::optional<PaddedBox> boxFor(graph::ConvOp op, const DirectSchedule &schedule) {
  if (schedule.box.empty())
    return std::nullopt;
  return PaddedBox(op.getInput(), schedule.box, graph::shapeOf(op.getFilter()).back());
}

DirectConv::DirectConv(graph::ConvOp op, const DirectSchedule &schedule, const InstructionSet &isa,
                       PlanBuilder &plan)
    : op(op), isa(isa), shape(convShapeOf(op)), schedule(schedule), box(boxFor(op, schedule)),
      window(shape, box ? ArrayRef(box->strides())
                        : ArrayRef<int64_t>(stridesOf(op.getInput())).drop_front()),
      filter(plan, op, isa, op.getFilter(),
             {shape.groups, schedule.product.shape.depth, shape.outputChannels,
              schedule.product.panelWidth},
             [&](const Index &group, const Index &step, const Index &column) {
               return joined(group * shape.outputChannels + column, window.filterIndices(step));
             }) {}

void DirectConv::emit(KernelBuilder &k, const ContractionTask &task) {
  const ContractionSchedule &product = schedule.product;
  Index group = task.batch % shape.groups;
  ArrayRef<int64_t> positions = op.getType().getShape().drop_back();
  ArrayRef<int64_t> inner = positions.drop_front(schedule.outerDims);
  auto positionOf = [&](const Index &line, const Index &row) {
    return joined(delinearize(task.batch / shape.groups, positions.take_front(schedule.outerDims)),
                  joined(delinearize(line, inner.drop_back(schedule.rowDims)),
                         delinearize(row, inner.take_back(schedule.rowDims))));
  };

  Indices origin;
  Pointer padded;
  if (box) {
    Indices first = positionOf(task.lines.begin, rowsOf(k, product.tiling, task.tiles).begin);
    if (schedule.rowDims > 1)
      first.back() = 0;
    origin = windowCorner(shape, first, group);
    padded = box->copy(k, isa.lanes, origin);
  }
  auto row = [&](const Index &line, const Index &number) {
    Indices corner = windowCorner(shape, positionOf(line, number), group);
    if (!box)
      return k.at(op.getInput(), corner);
    return padded + (dot(ArrayRef(corner).drop_front(), box->strides()) -
                     dot(ArrayRef(origin).drop_front(), box->strides()));
  };
  auto finish = [&](const Index &line, const Index &number, const Index &column, Val sums,
                    Lanes lanes) {
    Index channel = group * shape.outputChannels + column + lanes.index();
    storeElements(k, op, joined(positionOf(line, number), channel), sums, lanes);
  };
  multiplyBlocks(k, isa, product, task,
                 {.row = row,
                  .depth = window.loops,
                  .panels = filter.in(k) + group * product.packedSize(),
                  .finish = finish,
                  .finishIsHeavy = isHeavy(op.getEpilogue())});
}

void generateDirectConv(graph::ConvOp op, const InstructionSet &isa, PlanBuilder &plan) {
  ConvShape shape = convShapeOf(op);
  DirectSchedule schedule = scheduleDirect(shape, isa);
  DirectConv conv(op, schedule, isa, plan);
  KernelBuilder k(plan, op, shape.taps() == 1 ? "pointwise" : "conv");
  conv.emit(k, beginTask(k, schedule.product, schedule.product.shape.batch));
  k.launch();
}

} // namespace castnn::cpu

#include "compiler/import/control/RolledLoop.h"

using namespace mlir;

namespace castnn::onnx {

static unsigned numberOf(const Tensor &carried) {
  return cast<BlockArgument>(carried.value).getArgNumber();
}

RolledLoop::RolledLoop(TensorBuilder &builder)
    : builder(builder), draft(graph::LoopOp::create(builder.ir(), builder.location(), TypeRange(),
                                                    ValueRange(), 0, false, nullptr)),
      body(draft.getBody().emplaceBlock()) {
  builder.ir().setInsertionPointToEnd(&body);
}

Tensor RolledLoop::carry(const Tensor &initial) {
  inits.push_back(initial.value);
  nexts.emplace_back();
  return {body.addArgument(initial.value.getType(), builder.location()), initial.dtype,
          initial.extents};
}

Tensor RolledLoop::carryFilled(DType dtype, const Sizes &sizes, double value) {
  return carry(before([&] { return builder.fill(dtype, sizes, value); }));
}

void RolledLoop::setNext(const Tensor &carried, const Tensor &next) {
  nexts[numberOf(carried)] = next.value;
}

Tensor RolledLoop::finish(const Size &trips, const Tensor &starts, const Tensor &proceeds) {
  OpBuilder &ir = builder.ir();
  if (starts) {
    body.insertArgument(0U, starts.value.getType(), builder.location());
    inits.insert(inits.begin(), starts.value);
    nexts.insert(nexts.begin(), proceeds.value);
  }
  graph::YieldOp::create(ir, builder.location(), nexts);
  ir.setInsertionPointToEnd(draft->getBlock());
  loop = graph::LoopOp::create(ir, builder.location(), ValueRange(inits).getTypes(), inits,
                               trips.bound, static_cast<bool>(starts),
                               graph::varyingSizes(ir.getContext(), trips.expr()));
  loop.getBody().takeBody(draft.getBody());
  draft.erase();
  return starts ? Tensor{loop.getResult(0), DType::Bool} : Tensor();
}

Tensor RolledLoop::last(const Tensor &carried) {
  return {loop.getResult(numberOf(carried)), carried.dtype, carried.extents};
}

} // namespace castnn::onnx

#include "targets/cpu/select/MergeGroups.h"

#include "compiler/rewrite/Graph.h"
#include "compiler/select/Shapes.h"
#include "targets/cpu/generate/int8/PackedInt8.h"
#include "targets/cpu/schedule/WindowSchedule.h"

using namespace mlir;

namespace castnn::cpu {

/// How many groups to join; 1 if no divisor of their number suits.
static int64_t groupsToJoin(const ConvShape &shape, const InstructionSet &isa) {
  if (shape.outputChannels >= isa.lanes || windowKindOf(shape) != WindowKind::Grouped)
    return 1;
  int64_t least = ceilDiv(isa.lanes, shape.outputChannels);
  for (int64_t count = least; count <= 2 * least; ++count)
    if (shape.groups % count == 0)
      return count;
  return shape.groups < least ? shape.groups : 1;
}

void mergeNarrowGroups(graph::ConvOp conv, const InstructionSet &isa) {
  Value filter = conv.getFilter();
  ConvShape shape = convShapeOf(conv);
  if (!shape.hasConstantFilter || !graph::typeOf(filter).getElementType().isInteger(8) ||
      graph::keepsWeightsSmall(conv) || whyNoSchedule(shape))
    return;
  int64_t count = groupsToJoin(shape, isa);
  if (count == 1)
    return;

  ConstantMatrices narrow = columnsOfFilter(filter);
  Shape sizes(graph::shapeOf(filter));
  sizes.back() *= count;
  HostTensor wide = HostTensor::zeros(graph::typeOf(filter).clone(sizes));
  const int8_t *from = narrow.elements.values<int8_t>().data() + narrow.offsets.batches.front();
  int8_t *to = wide.mutableValues<int8_t>().data();
  int64_t inputs = shape.inputChannels;
  for (int64_t output = 0; output < sizes.front(); ++output)
    for (int64_t tap = 0; tap < shape.taps(); ++tap, to += sizes.back())
      for (int64_t input = 0; input < inputs; ++input)
        to[output / shape.outputChannels % count * inputs + input] =
            from[narrow.offsets.columns[output] + narrow.offsets.rows[tap * inputs + input]];

  OpBuilder ir(conv);
  conv.setGroups(shape.groups / count);
  replaceOperand(conv->getOpOperand(1), createConstant(ir, conv.getLoc(), wide));
}

} // namespace castnn::cpu

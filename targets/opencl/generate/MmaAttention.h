// The attention kernel for tensor cores.
#pragma once

#include "targets/opencl/generate/KeyParts.h"
#include "targets/opencl/schedule/MmaAttentionTile.h"

namespace castnn::opencl {

void launchMmaAttention(KernelBuilder &k, graph::AttentionOp op, const MmaAttentionTile &tile,
                        const KeyParts &parts);

} // namespace castnn::opencl

// Computes a norm or a depthwise layer within the kernel of the GEMM that takes its result.
#pragma once

#include "targets/opencl/generate/GemmLayer.h"
#include "targets/opencl/generate/MmaLayers.h"

namespace castnn::opencl {

/// The GEMM with `producer` as its prologue, if it can have that.
std::optional<MmaLayer> mmaLayerAfter(graph::ProducerOp producer, graph::ProducerOp gemm,
                                      MmaInput input);

/// Whether every run of the GEMM takes all that is needed of `producer`, as a prologue must.
bool takesAllOf(graph::ProducerOp producer, graph::ProducerOp gemm);

/// Adds the launch of `layer`, which `generator` has. If other ops take the producer's result too,
/// the kernel also stores that.
void addWithPrologue(PlanBuilder &plan, GemmLayer &generator, graph::ProducerOp producer,
                     const MmaLayer &layer, const MmaSchedule &schedule);

/// Where the two run apart, the producer's result needs memory, which the plan may not give it.
void reserveResultOf(graph::ProducerOp producer, PlanBuilder &plan);

} // namespace castnn::opencl

// The opencl dialect's operations; PackOps.td describes them.
#pragma once

#include "dialects/opencl/OpenCLAttributes.h"

#define GET_OP_CLASSES
#include "dialects/opencl/PackOps.h.inc"

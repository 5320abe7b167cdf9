// The opencl dialect; OpenCLAttributes.td describes its attributes.
#pragma once

#include "dialects/enums/MmaInput.h"
#include "dialects/enums/ScheduleEnums.h"
#include "dialects/graph/GraphOps.h"

#include "dialects/opencl/OpenCLDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/opencl/OpenCLAttributes.h.inc"

// The cpu dialect; CpuAttributes.td describes its attributes.
#pragma once

#include "dialects/enums/ScheduleEnums.h"
#include "dialects/graph/GraphOps.h"

#include "dialects/cpu/CpuDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/cpu/CpuAttributes.h.inc"

// The cpu dialect's operations; AmxOps.td describes them.
#pragma once

#include "dialects/graph/GraphOps.h"

#define GET_OP_CLASSES
#include "dialects/cpu/AmxOps.h.inc"

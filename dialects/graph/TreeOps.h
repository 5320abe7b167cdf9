// The graph dialect's ensemble of decision trees; TreeOps.td describes it.
#pragma once

#include "dialects/graph/GraphOps.h"

#define GET_OP_CLASSES
#include "dialects/graph/TreeOps.h.inc"

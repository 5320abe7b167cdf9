// `smallPairsAttrName` is in KernelOps.h; include that.
#pragma once

#include "dialects/kernel/KernelOps.h"

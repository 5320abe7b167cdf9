// Decides whether `--target native` stands for x86-amx.
#pragma once

#include "driver/Compile.h"

namespace castnn {

/// Whether this machine may use AMX, and the models or their precision have work for it. Any other
/// bundle is no faster for it, and would only run on fewer CPUs.
bool nativeMeansAmx(const CompileOptions &options);

} // namespace castnn

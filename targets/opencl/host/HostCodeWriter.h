// Adds the OpenCL kernels, their tables and the entry points for `cl_mem` to a bundle.
#pragma once

#include "targets/bundle/BackendWriter.h"

namespace castnn::opencl {

const BackendWriter &hostCodeWriter();

} // namespace castnn::opencl

// The newest versions of ONNX that castnn knows, which are those of ONNX 1.23.
#pragma once

#include "compiler/import/onnx/Model.h"

namespace castnn::onnx {

/// Of the default domain, and of `ai.onnx.ml`.
constexpr int64_t newestOpset = 28;
constexpr int64_t newestMlOpset = 5;
constexpr int64_t newestIrVersion = 14;

/// What to tell the user of a model that is newer than these.
std::optional<std::string> noteOnNewerVersions(const Model &model);

} // namespace castnn::onnx

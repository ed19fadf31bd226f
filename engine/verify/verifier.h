#pragma once

#include "onnxql/rewrite.h"
#include "storage/model.h"

namespace onnxql {

// Fails (kUsage) on options that could fit no model.
void check_options(const VerifyOptions& options);

// Runs an edited model and its origin in ONNX Runtime on the same inputs, and compares what they compute.
[[nodiscard]] Verification verify_edits(const Model& edited, const VerifyOptions& options, int threads);

}  // namespace onnxql

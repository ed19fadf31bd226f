#pragma once

#include <functional>
#include <optional>

#include "onnxql/error.h"

namespace onnxql {

// Runs work on one model, and returns what went wrong, unless that must stop the other models too.
[[nodiscard]] std::optional<Error> failure_of(const std::function<void()>& work);

}  // namespace onnxql

#pragma once

#include <functional>
#include <optional>
#include <shared_mutex>
#include <string>

namespace onnxql {

// Does `work` in a copy of this process, and returns what it returns, or nothing if it crashes or throws. The watch can
// stop it. The copy has only the calling thread, so other threads must hold `quiet` shared while they may hold a lock
// that `work` needs.
[[nodiscard]] std::optional<std::string> in_child_process(std::shared_timed_mutex& quiet,
                                                          const std::function<std::string()>& work);

}  // namespace onnxql

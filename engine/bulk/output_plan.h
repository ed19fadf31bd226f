#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/sources.h"
#include "onnxql/rewrite.h"

// Which file each model goes to.
namespace onnxql {

// What `RewriteTask::stamp` holds for this file now.
[[nodiscard]] std::string stamp_text(const std::string& path);
// Whether writing `output` replaces the file of the model `source`.
[[nodiscard]] bool is_own_file(const std::string& source, const std::string& output);
[[nodiscard]] std::vector<std::uint32_t> all_models(const Sources& sources);
// `plan_rewrite` for some of the models, without stamps.
[[nodiscard]] std::vector<RewriteTask> plan_outputs(const Sources& sources, std::span<const std::uint32_t> models,
                                                    const Destination& destination);

}  // namespace onnxql

#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/sources.h"
#include "onnxql/rewrite.h"

// Which file each model goes to.
namespace onnxql {

// One model's share of a rewrite that was planned as a whole, so that it can be done elsewhere or tried again.
struct RewriteTask {
  std::size_t model = 0;
  std::string output;  // Empty for a dry run.
  // Identifies the source file as it was when planned. If it is another by now (an earlier try has rewritten it in
  // place, say), the model fails and is left alone. Empty for no such check.
  std::string stamp;
};

// What `RewriteTask::stamp` holds for this file now.
[[nodiscard]] std::string stamp_text(const std::string& path);
// Whether writing `output` replaces the file of the model `source`.
[[nodiscard]] bool is_own_file(const std::string& source, const std::string& output);
[[nodiscard]] std::vector<std::uint32_t> all_models(const Sources& sources);
// One task for each model, but none for a symlink to a file that is itself replaced. Fails (kUsage) if two would get
// one output, or an output would replace another source.
[[nodiscard]] std::vector<RewriteTask> plan_rewrite(Database& database, const Destination& destination);
// `plan_rewrite` for some of the models, without stamps.
[[nodiscard]] std::vector<RewriteTask> plan_outputs(const Sources& sources, std::span<const std::uint32_t> models,
                                                    const Destination& destination);

}  // namespace onnxql

#include "engine/bulk/output_plan.h"

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "base/text.h"
#include "engine/database_state.h"
#include "storage/save/data_users.h"

namespace onnxql {
namespace {

namespace fs = std::filesystem;

std::string output_of(const Sources& sources, std::uint32_t model, const Destination& destination) {
  switch (destination.kind) {
    case Destination::Kind::kNowhere:
      return "";
    case Destination::Kind::kInPlace:
      if (sources.in_memory(model))
        fail_usage(in_quotes(sources.path(model)), " came from memory and has no file to replace");
      return sources.path(model);
    case Destination::Kind::kFile:
      return destination.path;
    case Destination::Kind::kFolder:
      break;
  }
  return fs::path(destination.path) / sources.relative_path(model);
}

void check_collisions(const Sources& sources, std::span<const RewriteTask> tasks) {
  std::unordered_map<std::string, std::size_t> writers;
  for (const RewriteTask& task : tasks) {
    const auto [writer, added] = writers.try_emplace(entry_path(task.output), task.model);
    if (added) continue;
    throw Error(Error::Stage::kUsage,
                concat(in_quotes(sources.path(writer->second)), " and ", in_quotes(sources.path(task.model)),
                       " would both be written to ", in_quotes(task.output)),
                {}, "name a folder that holds both as the source: its layout is kept");
  }
  for (std::uint32_t model = 0; model < sources.size(); ++model) {
    if (sources.in_memory(model)) continue;
    const std::string& path = sources.path(model);
    std::error_code error;
    for (const std::string& name : {entry_path(path), fs::canonical(path, error).string()}) {
      const auto writer = writers.find(name);
      if (writer == writers.end() || is_own_file(sources.path(writer->second), name)) continue;
      fail_usage("the result for ", in_quotes(sources.path(writer->second)), " would replace the source ",
                 in_quotes(path));
    }
  }
}

bool leads_to_one_of(fs::path link, const std::unordered_set<std::string>& entries) {
  std::error_code error;
  if (!fs::exists(link, error)) return false;  // Which rules out a loop.
  while (fs::is_symlink(link, error)) {
    link = entry_path(link.parent_path() / fs::read_symlink(link, error));
    if (entries.contains(link)) return true;
  }
  return false;
}

// A link to a file that is itself rewritten in place would be read before or after that, by chance, and could get the
// script twice. It stays a link instead, and so shows the result.
void drop_links_to_outputs(const Sources& sources, std::vector<RewriteTask>& tasks) {
  const auto replaces_link = [&](const RewriteTask& task) {
    std::error_code error;
    return fs::is_symlink(task.output, error) && is_own_file(sources.path(task.model), task.output);
  };
  if (std::ranges::none_of(tasks, replaces_link)) return;
  std::unordered_set<std::string> outputs;
  for (const RewriteTask& task : tasks) outputs.insert(entry_path(task.output));
  std::erase_if(tasks,
                [&](const RewriteTask& task) { return replaces_link(task) && leads_to_one_of(task.output, outputs); });
}

}  // namespace

Destination Destination::at(std::string path) {
  if (path.empty()) fail_usage("the output's path is empty");
  std::error_code error;
  const bool file = fs::exists(path, error) ? !fs::is_directory(path, error) : is_model_path(path);
  return {.kind = file ? Kind::kFile : Kind::kFolder, .path = std::move(path)};
}

std::string stamp_text(const std::string& path) {
  const auto stamp = stamp_of(path);
  return stamp ? concat(stamp->size, '@', stamp->modified_ns) : "";
}

bool is_own_file(const std::string& source, const std::string& output) {
  if (source == output) return true;
  std::error_code error;
  const std::string entry = entry_path(output);
  return entry == entry_path(source) || entry == fs::canonical(source, error);
}

std::vector<std::uint32_t> all_models(const Sources& sources) {
  std::vector<std::uint32_t> models(sources.size());
  std::ranges::iota(models, 0U);
  return models;
}

std::vector<RewriteTask> plan_outputs(const Sources& sources, std::span<const std::uint32_t> models,
                                      const Destination& destination) {
  if (destination.kind == Destination::Kind::kFile && models.size() > 1) {
    fail_usage(in_quotes(destination.path), " names one file, but there are ", models.size(), " models: name a folder");
  }
  std::vector<RewriteTask> tasks;
  tasks.reserve(models.size());
  for (const std::uint32_t model : models)
    tasks.push_back({.model = model, .output = output_of(sources, model, destination)});
  if (destination.kind == Destination::Kind::kFile || destination.kind == Destination::Kind::kFolder)
    check_collisions(sources, tasks);
  return tasks;
}

std::vector<RewriteTask> plan_rewrite(Database& database, const Destination& destination) {
  const Sources& sources = database.state().sources;
  std::vector<RewriteTask> tasks = plan_outputs(sources, all_models(sources), destination);
  drop_links_to_outputs(sources, tasks);
  for (RewriteTask& task : tasks) {
    if (!sources.in_memory(task.model)) task.stamp = stamp_text(sources.path(task.model));
  }
  return tasks;
}

}  // namespace onnxql

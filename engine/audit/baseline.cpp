// The file of accepted findings: JSON with a line for each, so that a change to it reads well in a review.

#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/text.h"
#include "engine/plain_values.h"
#include "onnxql/audit.h"
#include "onnxql/text_file.h"
#include "storage/file.h"

namespace onnxql {
namespace {

namespace fs = std::filesystem;

constexpr int kFormat = 1;
constexpr std::uint64_t kLargestFile = std::uint64_t{2} << 30U;
constexpr std::size_t kLongestNote = 200;

struct Accepted {
  std::string check;
  std::string fingerprint;
  std::string note;  // For people only.
};

struct AcceptedModel {
  std::string relative_path;
  std::vector<Accepted> findings;
};

// A symlink to a model is a model of its own, so only folders are resolved.
fs::path real_folder_of(const std::string& path) {
  std::error_code error;
  const fs::path folder = fs::absolute(path, error).parent_path();
  const fs::path real = fs::weakly_canonical(folder, error);
  return error ? folder : real;
}

}  // namespace

struct Baseline::State {
  // Printable, since JSON cannot hold every name that a file can have.
  [[nodiscard]] std::string key_of(const ModelAudit& model) const {
    return printable(
        (real_folder_of(model.path) / fs::path(model.path).filename()).lexically_relative(folder).string());
  }

  [[nodiscard]] const AcceptedModel* find(const ModelAudit& model) const {
    if (const auto same = models.find(key_of(model)); same != models.end()) return &same->second;
    for (auto [it, end] = keys.equal_range(printable(model.relative_path)); it != end; ++it) {
      if (!stamp_of(folder / it->second)) return &models.at(it->second);
    }
    return nullptr;
  }

  AcceptedModel& add(const std::string& key, const std::string& relative_path) {
    const auto [entry, added] = models.try_emplace(key, relative_path);
    if (added) keys.emplace(relative_path, key);
    return entry->second;
  }

  std::string path;
  fs::path folder;
  std::map<std::string, AcceptedModel> models;
  std::multimap<std::string, std::string> keys;  // By relative path.
};

Baseline::Baseline(std::string path) : state_(std::make_unique<State>()) {
  state_->folder = real_folder_of(path);
  state_->path = std::move(path);
}

Baseline::Baseline(Baseline&&) noexcept = default;
Baseline& Baseline::operator=(Baseline&&) noexcept = default;
Baseline::~Baseline() = default;

Baseline Baseline::read(const std::string& path) {
  Baseline baseline(path);
  const auto refuse = [&](std::string_view problem) {
    throw Error(Error::Stage::kUsage, concat("cannot use the baseline ", in_quotes(path), ": ", problem), {},
                "`onnxql audit --write-baseline FILE` makes one");
  };
  try {
    const auto document = nlohmann::json::parse(read_text_file(path, kLargestFile));
    if (!document.contains("onnxql_baseline")) fail_usage("it is JSON, but no baseline");
    if (document.at("onnxql_baseline") != kFormat) fail_usage("its format is of another release");
    for (const auto& model : document.at("models")) {
      AcceptedModel& accepted = baseline.state_->add(model.at("path"), model.at("relative_path"));
      for (const auto& finding : model.at("findings"))
        accepted.findings.push_back({finding.at("check"), finding.at("fingerprint"), finding.value("note", "")});
    }
  } catch (const nlohmann::json::exception& error) {
    const std::string_view message = error.what();
    refuse(message.substr(message.find("] ") + 2));
  } catch (const Error& error) {
    if (error.stage == Error::Stage::kStopped) throw;
    refuse(error.message);
  }
  return baseline;
}

void Baseline::add(const ModelAudit& model) {
  if (model.findings.empty()) return;
  AcceptedModel& accepted = state_->add(state_->key_of(model), printable(model.relative_path));
  for (const Finding& finding : model.findings)
    accepted.findings.push_back({finding.check, finding.fingerprint, finding.evidence_text.substr(0, kLongestNote)});
}

void Baseline::save() const {
  using namespace plain;
  std::string document = concat(R"({"onnxql_baseline": )", kFormat, R"(, "models": [)");
  const char* before_model = "\n";
  for (const auto& [key, model] : state_->models) {
    std::vector<std::string> lines;
    for (const auto& [check, fingerprint, note] : model.findings)
      lines.push_back(json(object({{"check", text(check)}, {"fingerprint", text(fingerprint)}, {"note", text(note)}})));
    std::ranges::sort(lines);
    document += concat(std::exchange(before_model, ",\n"), R"(  {"path": )", json(text(key)), R"(, "relative_path": )",
                       json(text(model.relative_path)), ", \"findings\": [\n    ", join(lines, ",\n    "), "\n  ]}");
  }
  document += "\n]}\n";
  save_text(state_->path, [&](const TextSink& sink) { sink(document); });
}

std::size_t Baseline::filter(ModelAudit& model) const {
  const AcceptedModel* accepted = model.findings.empty() ? nullptr : state_->find(model);
  if (accepted == nullptr) return 0;
  std::unordered_map<std::string_view, std::size_t> left;  // Rows may be alike: one more than was accepted is new.
  for (const Accepted& finding : accepted->findings) ++left[finding.fingerprint];
  return std::erase_if(model.findings, [&](const Finding& finding) {
    const auto entry = left.find(finding.fingerprint);
    return entry != left.end() && entry->second > 0 && entry->second-- > 0;
  });
}

}  // namespace onnxql

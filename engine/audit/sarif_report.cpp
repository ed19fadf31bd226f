// Findings as SARIF 2.1.0, which code hosts and editors read.

#include <cctype>
#include <set>

#include "base/text.h"
#include "engine/audit/reports.h"
#include "engine/plain_values.h"

namespace onnxql {
namespace {

using namespace plain;

constexpr std::string_view kSchema =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

std::string uri_of(std::string_view path) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string uri = path.starts_with('/') ? "file://" : "";
  for (const char c : path.substr(path.starts_with("./") ? 2 : 0)) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain = byte < 0x80 && (std::isalnum(byte) != 0 || std::string_view("/-._~").contains(c));
    uri += plain ? std::string(1, c) : concat('%', kDigits[byte >> 4U], kDigits[byte & 15U]);
  }
  return uri;
}

// In SARIF's messages, braces mark placeholders and `[text](target)` is a link.
Value message(std::string_view words) {
  std::string out;
  for (const char c : words) {
    if (c == '{' || c == '}') out += c;
    if (c == '(' && out.ends_with(']')) out += ' ';
    out += c;
  }
  return object({{"text", text(out)}});
}

Map location_of(const ModelAudit& model) {
  return {
      .entries = {{"physicalLocation", object({{"artifactLocation", object({{"uri", text(uri_of(model.path))}})}})}}};
}

Value locations_of(const ModelAudit& model, const Finding& finding) {
  List logical;
  std::set<std::string> seen;  // SARIF wants them distinct, and a broken model repeats names.
  for (const std::string& op : finding.operators) {
    if (const auto [name, added] = seen.insert(printable(op)); added)
      logical.push_back(object({{"name", text(*name)}, {"kind", text("element")}}));
  }
  if (!finding.graph.empty())
    logical.push_back(object({{"name", text(printable(finding.graph))}, {"kind", text("function")}}));
  Map location = location_of(model);
  location.set("logicalLocations", Value::list(std::move(logical)));
  return Value::list({Value::map(std::move(location))});
}

Value rule_of(const Check& check) {
  return object({{"id", text(check.name)},
                 {"shortDescription", message(check.message)},
                 {"fullDescription", message(check.explanation.empty() ? check.message : check.explanation)},
                 {"help", message(check.source)},
                 {"defaultConfiguration", object({{"level", text(name_of(check.severity))}})}});
}

class SarifReport final : public ReportWriter {
 public:
  SarifReport(std::vector<Check> checks, Sink sink) : checks_(std::move(checks)), sink_(std::move(sink)) {
    const Value driver =
        object({{"name", text("onnxql")}, {"version", text(version())}, {"rules", list_of(checks_, rule_of)}});
    sink_(concat(R"({"$schema": ")", kSchema, R"(", "version": "2.1.0", "runs": [{)",
                 "\n\"tool\": ", json(object({{"driver", driver}})), ",\n\"results\": ["));
  }

  void add(const ModelAudit& model) override {
    for (const Finding& finding : model.findings) {
      const Value result = object({
          {"ruleId", text(finding.check)},
          {"ruleIndex", number(index_of_check(checks_, finding))},
          {"level", text(name_of(finding.severity))},
          {"message", message(printable(concat(finding.message, " (", finding.evidence_text, ')')))},
          {"locations", locations_of(model, finding)},
          {"partialFingerprints", object({{"onnxql/v1", text(concat(finding.fingerprint, ':', model.relative_path))}})},
          {"properties", object({{"evidence", finding.evidence}})},
      });
      sink_(concat(std::exchange(separator_, ",\n"), json(result)));
    }
    for (const Error& failure : model.failures) {
      failures_.push_back(object({{"level", text("error")},
                                  {"message", message(printable(failure.message))},
                                  {"locations", Value::list({Value::map(location_of(model))})}}));
    }
  }

  void finish() override {
    const Value invocation = object({{"executionSuccessful", Value::boolean(failures_.empty())},
                                     {"toolExecutionNotifications", Value::list(failures_)}});
    sink_(concat("],\n\"invocations\": [", json(invocation), "]}]}\n"));
  }

 private:
  std::vector<Check> checks_;
  Sink sink_;
  const char* separator_ = "\n";
  List failures_;
};

}  // namespace

std::unique_ptr<ReportWriter> make_sarif_report(std::vector<Check> checks, ReportWriter::Sink sink) {
  return std::make_unique<SarifReport>(std::move(checks), std::move(sink));
}

}  // namespace onnxql

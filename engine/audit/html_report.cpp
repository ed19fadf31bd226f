// Findings as one page that needs no other file. The page gets them as JSON and draws only what is looked at, since a
// zoo's report holds more pictures than Graphviz could lay out, or a browser keep, in reasonable time.

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/text.h"
#include "engine/audit/reports.h"
#include "engine/plain_values.h"

namespace onnxql {
namespace {

using namespace plain;

constexpr std::size_t kLongestEvidence = 1000;

// A file of the folder `page`, by its stem.
std::string_view page_part(std::string_view stem) {
  static const std::map<std::string_view, std::string_view> parts{
#include "audit_page.inc"
  };
  return parts.at(stem);
}

// A JSON array that holds each item once. Layers and models repeat, and so do their names and types.
class DistinctItems {
 public:
  Value place_of(const Value& item) {
    const auto [entry, added] = places_.try_emplace(json(item), places_.size());
    if (added) items_ += concat(items_.empty() ? "" : ",\n", entry->first);
    return number(entry->second);
  }
  [[nodiscard]] std::string array() const { return concat('[', items_, ']'); }

 private:
  std::unordered_map<std::string, std::size_t> places_;
  std::string items_;
};

Value check_value(const Check& check) {
  return object({{"name", text(printable(check.name))},
                 {"severity", text(name_of(check.severity))},
                 {"message", text(printable(check.message))},
                 {"explanation", text(check.explanation)},
                 {"source", text(check.source)}});
}

// page/report.js reads what this writes.
class HtmlReport final : public ReportWriter {
 public:
  HtmlReport(std::vector<Check> checks, Sink sink) : checks_(std::move(checks)), sink_(std::move(sink)) {
    sink_(concat(page_part("frame"), "<style>\n", page_part("style"), "</style>\n",
                 R"(<script type="application/json" id="data">)"));
    write_data(concat(R"({"version": )", json(text(version())), R"(, "checks": )", json(list_of(checks_, check_value)),
                      R"(, "models": [)"));
  }

  void add(const ModelAudit& model) override {
    for (const auto& [op, count] : model.op_counts) operators_[printable(op)] += count;
    std::map<std::size_t, std::pair<std::size_t, List>> by_check;  // How many findings, and those that are listed.
    for (const Finding& finding : model.findings) {
      auto& [count, listed] = by_check[index_of_check(checks_, finding)];
      ++count;
      if (finding.picture) listed.push_back(finding_value(finding));
    }
    const auto group_value = [](const auto& group) {
      return Value::list({number(group.first), number(group.second.first), Value::list(group.second.second)});
    };
    const Value failures = list_of(model.failures, [](const Error& error) { return text(printable(error.message)); });
    const List fields{text(printable(model.path)), number(model.opset), failures, list_of(by_check, group_value)};
    write_data(concat(std::exchange(separator_, ",\n"), json(Value::list(fields))));
  }

  void finish() override {
    const Value operators =
        list_of(operators_, [](const auto& entry) { return Value::list({text(entry.first), number(entry.second)}); });
    write_data(concat("],\n\"operators\": ", json(operators), ",\n\"texts\": ", texts_.array(),
                      ",\n\"nodes\": ", nodes_.array(), ",\n\"pictures\": ", pictures_.array(), '}'));
    sink_(concat("</script>\n<script>\n", page_part("picture"), page_part("report"), "</script>\n</body>\n</html>\n"));
  }

 private:
  // Without `<`, no name can end the script element.
  void write_data(std::string_view data) {
    std::string out;
    for (const char c : data) {
      if (c == '<') {
        out += "\\u003c";
      } else {
        out += c;
      }
    }
    sink_(out);
  }

  Value shared(std::string_view words) { return texts_.place_of(text(words)); }

  Value finding_value(const Finding& finding) {
    const std::string_view evidence = finding.evidence_text;
    return Value::list(
        {shared(printable(finding.graph)),
         shared(printable(evidence.substr(0, kLongestEvidence)) + (evidence.size() > kLongestEvidence ? "…" : "")),
         picture_value(*finding.picture)});
  }

  Value picture_value(const Picture& picture) {
    const Value nodes = list_of(picture.nodes, [&](const Picture::Node& node) {
      List fields{number(std::to_underlying(node.kind)), number(node.matched ? 1 : 0), shared(node.title),
                  shared(node.name), shared(node.group == Picture::kNoGroup ? "" : picture.groups[node.group].title)};
      for (const std::string& note : node.notes) fields.push_back(shared(note));
      return nodes_.place_of(Value::list(std::move(fields)));
    });
    const Value edges = list_of(picture.edges, [&](const Picture::Edge& edge) {
      return Value::list({number(edge.from), number(edge.to), shared(edge.type), number(edge.matched ? 1 : 0)});
    });
    return pictures_.place_of(Value::list({nodes, edges, number(picture.cut ? 1 : 0)}));
  }

  std::vector<Check> checks_;
  Sink sink_;
  const char* separator_ = "\n";
  std::map<std::string, std::uint64_t> operators_;
  DistinctItems texts_, nodes_, pictures_;
};

}  // namespace

void AuditOptions::prepare_html(std::size_t models) {
  constexpr std::size_t kPicturesPerCheck = 30'000;
  constexpr std::size_t kLeastPerModel = 3;
  census = true;
  pictures = std::max(kLeastPerModel, kPicturesPerCheck / std::max<std::size_t>(models, 1));
}

std::unique_ptr<ReportWriter> make_html_report(std::vector<Check> checks, ReportWriter::Sink sink) {
  return std::make_unique<HtmlReport>(std::move(checks), std::move(sink));
}

}  // namespace onnxql

#include "shell/diff_report.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "shell/layout.h"
#include "shell/row_writer.h"

namespace onnxql::shell {
namespace {

using enum Diff::Change;

const Value& subject_of(const Diff::Entry& entry) { return entry.change == kAdded ? entry.after : entry.before; }

std::string side_text(const Value& value) { return value.is_null() ? "none" : cell_text(value); }

std::string detail_text(const Diff::Detail& detail) {
  const std::string before = side_text(detail.before);
  const std::string after = side_text(detail.after);
  return printable(concat(detail.what, ": ", before, before == after ? "" : " -> " + after,
                          detail.note.empty() ? "" : concat(" (", detail.note, ')')));
}

std::string opset_text(const Diff::Entry& entry) {
  const Diff::Detail& version = entry.details.front();
  return concat("opset ", cell_text(subject_of(entry)), ' ',
                to_text(entry.change == kAdded ? version.after : version.before),
                entry.change == kChanged ? " -> " + to_text(version.after) : "");
}

// "5 removed (Mul 2, Add, Div, Erf)".
std::string operators_text(const Diff& diff, Diff::Change change, std::string_view verb) {
  constexpr std::size_t kTypesShown = 6;
  std::map<std::string, std::size_t> counts;
  for (const Diff::Entry& entry : diff.entries) {
    if (entry.part == Diff::Part::kOperator && entry.change == change)
      ++counts[cell_text(*subject_of(entry).as_map().find("op"))];
  }
  std::vector<std::pair<std::string, std::size_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<std::string, std::size_t>::second);
  std::vector<std::string> types;
  for (const auto& [op, count] : sorted) {
    if (types.size() > kTypesShown) break;
    types.push_back(
        types.size() == kTypesShown ? "…" : printable(op) + (count > 1 && sorted.size() > 1 ? concat(' ', count) : ""));
  }
  if (types.empty()) return "";
  return concat(with_commas(diff.count(Diff::Part::kOperator, change)), ' ', verb, " (", join(types, ", "), "), ");
}

}  // namespace

std::vector<std::string> diff_lines(const Diff& diff, const Output& output) {
  std::vector<std::string> lines;
  for (const Diff::Entry& entry : diff.entries) {
    const bool is_opset = entry.part == Diff::Part::kOpset;
    const Style style = entry.change == kAdded     ? Style::kGreen
                        : entry.change == kRemoved ? Style::kRed
                                                   : Style::kYellow;
    const std::string_view mark = entry.change == kAdded ? "+ " : entry.change == kRemoved ? "- " : "~ ";
    lines.push_back(
        output.styled(style, concat(mark, printable(is_opset ? opset_text(entry) : to_text(subject_of(entry))))));
    if (is_opset) continue;
    for (const Diff::Detail& detail : entry.details) lines.push_back("    " + detail_text(detail));
  }
  return lines;
}

std::string diff_totals(const Diff& diff) {
  if (diff.entries.empty()) return concat("No differences in ", counted(diff.same_operators, "operator"), '.');
  return concat("Operators: ", operators_text(diff, kAdded, "added"), operators_text(diff, kRemoved, "removed"),
                operators_text(diff, kChanged, "changed"), with_commas(diff.same_operators), " the same.");
}

}  // namespace onnxql::shell

#include "shell/rewrite_report.h"

#include <algorithm>
#include <charconv>
#include <format>
#include <ranges>

#include "base/text.h"
#include "shell/layout.h"
#include "shell/row_writer.h"

namespace onnxql::shell {
namespace {

// The first few, and how many more there are.
std::string abridged(std::vector<std::string> items) {
  constexpr std::size_t kShown = 8;
  if (items.size() > kShown + 1) {
    items[kShown] = concat("and ", items.size() - kShown, " more");
    items.resize(kShown + 1);
  }
  return join(items, ", ");
}

std::string operators_text(const ModelReport& report) {
  const auto net = [](const ModelReport::OpChange& change) {
    return static_cast<std::int64_t>(change.after - change.before);
  };
  std::vector<ModelReport::OpChange> changes = report.op_changes;
  std::ranges::stable_sort(changes, std::greater(), [&](const auto& change) { return std::abs(net(change)); });
  std::vector<std::string> items;
  items.reserve(changes.size());
  for (const auto& change : changes)
    items.push_back(concat(printable(change.op), net(change) > 0 ? " +" : " ", net(change)));
  return concat(with_commas(report.operators_before), " -> ", with_commas(report.operators_after), " operators",
                items.empty() ? "" : concat(" (", abridged(items), ')'));
}

std::string rule_text(const RuleSummary& rule) {
  std::string text = concat(printable(rule.rule), ": ", with_commas(rule.applied), " applied");
  for (const auto& [reason, rows] : rule.skipped)
    text += concat(", ", with_commas(rows), " skipped because ", printable(reason));
  return text;
}

void write_verification(const Verification& verification, Output& output) {
  if (verification.outputs.empty()) return;
  std::vector<Verification::Difference> outputs = verification.outputs;
  std::ranges::stable_sort(outputs, std::greater(), &Verification::Difference::relative);
  std::vector<std::string> items;
  items.reserve(outputs.size());
  for (const auto& difference : outputs)
    items.push_back(std::format("{} {:.2g}", printable(difference.tensor), difference.absolute));
  const bool passed = verification.verdict == Verification::Verdict::kPassed;
  const std::string inner =
      verification.inner_tensors == 0 ? "" : concat(", with ", counted(verification.inner_tensors, "inner tensor"));
  output.write(concat("  ", passed ? output.styled(Style::kGreen, "verified") : "compared", inner,
                      "; largest difference: ", abridged(items), '\n'));
  if (passed && !verification.reason.empty()) output.write(concat("  ", printable(verification.reason), '\n'));
}

std::int64_t parse_size(std::string_view text, std::string_view option) {
  std::int64_t size = 0;
  const auto [rest, fault] = std::from_chars(text.begin(), text.end(), size);
  if (fault != std::errc() || rest != text.end() || size < 0)
    fail_usage(option, " wants a whole number, not ", in_quotes(text));
  return size;
}

std::vector<std::int64_t> parse_shape(std::string text) {
  std::erase_if(text, [](char c) { return c == '[' || c == ']' || c == ' '; });
  std::ranges::replace(text, 'x', ',');
  std::vector<std::int64_t> shape;
  for (const auto size : std::views::split(text, ',')) shape.push_back(parse_size(std::string_view(size), "--shape"));
  return shape;
}

std::pair<double, double> parse_range(std::string_view text) {
  const std::size_t dots = text.find("..");
  const std::size_t gap = dots != std::string_view::npos ? dots : text.find_first_of(",:");
  if (gap == std::string_view::npos) return {parse_number(text, "--range"), parse_number(text, "--range")};
  return {parse_number(text.substr(0, gap), "--range"),
          parse_number(text.substr(gap + (gap == dots ? 2 : 1)), "--range")};
}

}  // namespace

void write_report(const ModelReport& report, Output& output) {
  if (report.rules.empty() && report.results.empty() && !report.verification) return;
  std::string outcome = report.changed ? operators_text(report) : "unchanged";
  if (report.error) outcome = output.styled(Style::kRed, "failed");
  output.write(concat(output.styled(Style::kBold, printable(report.path)), ": ", outcome, '\n'));
  for (const RuleSummary& rule : report.rules) output.write(concat("  ", rule_text(rule), '\n'));
  if (report.verification) write_verification(*report.verification, output);
  for (const StatementRows& result : report.results) write_table(result.table, "table", output);
}

std::string totals_text(std::span<const ModelReport> reports, std::size_t models) {
  std::size_t changed = 0;
  std::size_t failed = 0;
  std::uint64_t applied = 0;
  std::uint64_t skipped = 0;
  for (const ModelReport& report : reports) {
    if (report.error) {
      ++failed;
      continue;
    }
    changed += report.changed ? 1 : 0;
    for (const RuleSummary& rule : report.rules) {
      applied += rule.applied;
      for (const RuleSummary::Skipped& kind : rule.skipped) skipped += kind.rows;
    }
  }
  return concat(changed, " of ", counted(models, "model"), " changed: ", counted(applied, "row"), " applied",
                skipped == 0 ? "" : concat(", ", skipped, " skipped"),
                failed == 0 ? "" : concat("; ", counted(failed, "model"), " failed"));
}

std::vector<Option> verify_options(VerifyOptions& target, bool& wanted) {
  std::vector<Option> options{
      {"--tolerance", "NUMBER", "The largest relative difference that passes (default: by precision, 1e-4 for float)",
       [&](const std::string& text) { target.tolerance = parse_number(text, "--tolerance"); }},
      flag("--outputs-only", "Compare only the outputs, not the replaced tensors", target.outputs_only),
      {"--dim", "NAME=SIZE", "The size of a symbolic dimension",
       [&](const std::string& text) {
         const auto [name, size] = parse_assignment(text, "--dim");
         target.dimensions[name] = parse_size(size, "--dim");
       }},
      {"--shape", "INPUT=SIZES", "The whole shape of an input: image=1,3,224,224",
       [&](const std::string& text) {
         const auto [name, sizes] = parse_assignment(text, "--shape");
         target.shapes[name] = parse_shape(sizes);
       }},
      {"--range", "[INPUT=]LOW..HIGH", "Where the random values of an input, or of all, lie",
       [&](const std::string& text) {
         const std::size_t value = text.rfind('=') + 1;
         target.ranges[text.substr(0, value == 0 ? 0 : value - 1)] = parse_range(std::string_view(text).substr(value));
       }},
      {"--input", "INPUT=FILE", "Your own values for an input, from .npy or a TensorProto's .pb",
       [&](const std::string& text) {
         const auto [name, path] = parse_assignment(text, "--input");
         target.inputs[name] = read_input_tensor(path);
       }},
      {"--seed", "N", "The seed of the random inputs (default: 0)",
       [&](const std::string& text) { target.seed = static_cast<std::uint64_t>(parse_size(text, "--seed")); }}};
  for (Option& option : options) {
    option.set = [&wanted, set = std::move(option.set)](const std::string& text) {
      wanted = true;
      set(text);
    };
  }
  return options;
}

}  // namespace onnxql::shell

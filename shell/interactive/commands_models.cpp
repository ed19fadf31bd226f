// Commands that open models and tell what they hold.

#include <algorithm>
#include <array>

#include "base/text.h"
#include "onnxql/inspect.h"
#include "shell/interactive/dot_commands.h"
#include "shell/layout.h"
#include "shell/reporter.h"

namespace onnxql::shell {
namespace {

using Lines = std::vector<std::string>;
using Counts = std::span<const ModelSummary::Count>;

std::uint64_t total(Counts counts) {
  return std::ranges::fold_left(counts, std::uint64_t{0},
                                [](std::uint64_t sum, const auto& one) { return sum + one.count; });
}

void add_field(Lines& lines, std::string_view label, std::string_view text, const Output& output) {
  constexpr std::size_t kLabelWidth = 12;
  lines.push_back(output.styled(Style::kDim, padded(label, kLabelWidth)) + printable(text));
}

void add_ports(Lines& lines, std::string_view label, std::span<const ModelSummary::Port> ports, const Output& output) {
  constexpr std::size_t kShown = 8;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (i == kShown && ports.size() > kShown + 1)
      return add_field(lines, "", concat("and ", ports.size() - i, " more"), output);
    add_field(lines, i == 0 ? label : "", concat(ports[i].name, ' ', ports[i].type), output);
  }
}

void add_chart(Lines& lines, Counts operators, const Output& output) {
  constexpr std::size_t kLongestBar = 40;
  constexpr std::size_t kLongestName = 32;
  constexpr std::array kEighths = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  if (operators.empty()) return;
  std::size_t width = 0;
  for (const auto& [name, count] : operators)
    width = std::max(width, std::min(kLongestName, display_width(printable(name))));
  const std::size_t digits = with_commas(operators[0].count).size();
  const std::size_t used = width + digits + 6;
  const std::size_t cells =
      output.is_terminal() ? std::min(kLongestBar, std::max(output.width(), used + 1) - used) : kLongestBar;
  for (const auto& [name, count] : operators) {
    const std::size_t eighths = std::max<std::size_t>(1, count * cells * 8 / operators[0].count);
    lines.push_back(concat("  ", padded(cut(printable(name), width), width), "  ",
                           right_aligned(with_commas(count), digits), ' ',
                           output.styled(Style::kCyan, repeated("█", eighths / 8) + kEighths[eighths % 8])));
  }
}

Lines model_lines(const ModelSummary& summary, const std::string& path, const Output& output) {
  Lines lines{output.styled(Style::kBold, printable(path))};
  std::vector<std::string> parts;
  for (const auto& [domain, version] : summary.opsets)
    parts.push_back(concat(domain.empty() ? "opset" : domain, ' ', version));
  add_field(lines, "format",
            concat("IR ", summary.ir_version, parts.empty() ? "" : ", ", join(parts, ", "),
                   summary.producer.empty() ? "" : ", made by ", summary.producer),
            output);
  add_ports(lines, "inputs", summary.inputs, output);
  add_ports(lines, "outputs", summary.outputs, output);
  parts.clear();
  for (const auto& [type, count] : summary.parameters) parts.push_back(concat(with_commas(count), ' ', type));
  add_field(lines, "parameters",
            parts.empty() ? "none" : concat(join(parts, ", "), " (", size_text(summary.parameter_bytes), ')'), output);
  add_field(
      lines, "operators",
      concat(with_commas(total(summary.operators)),
             summary.bodies == 0 ? "" : concat(", with ", summary.bodies, summary.bodies == 1 ? " body" : " bodies"),
             summary.functions == 0 ? "" : concat(", with ", counted(summary.functions, "function"))),
      output);
  add_chart(lines, summary.operators, output);
  return lines;
}

Lines zoo_lines(Session& session) {
  const Output& output = session.screen.output();
  Reporter reporter;
  std::vector<ModelSummary::Count> operators;
  for (const auto& [name, count] : session.op_types(reporter)) operators.push_back({name, count});
  session.note_failures(reporter.failures());
  Lines lines;
  add_field(lines, "models", with_commas(session.database().size()), output);
  add_field(lines, "operators", with_commas(total(operators)), output);
  add_chart(lines, operators, output);
  return lines;
}

}  // namespace

void open_models(Session& session, const Arguments& arguments) {
  const std::size_t before = session.database().size();
  for (const Word& word : arguments.take(1, SIZE_MAX)) session.open(expanded_path(word.text));
  const std::size_t now = session.database().size();
  session.screen.remark(before == 0 ? concat("Opened ", counted(now, "model"), '.')
                                    : concat("Added ", counted(now - before, "model"), ". Statements run on all ", now,
                                             "; .use picks one."));
}

void close_models(Session& session, const Arguments& arguments) {
  std::ignore = arguments.take(0, 0);
  if (session.may_drop_edits("Close")) session.close();
}

void list_models(Session& session, const Arguments& arguments) {
  const std::vector<Word> words = arguments.take(0, 1);
  const std::vector<std::size_t> edited = session.workspace().edited();
  const std::vector<std::size_t> unsaved = session.workspace().unsaved();
  Table table{.columns = {"#", "path", "state"}};
  for (std::size_t model = 0; model < session.database().size(); ++model) {
    const std::string& path = session.database().path(model);
    if (!words.empty() && !path.contains(words[0].text)) continue;
    std::vector<std::string> states;
    if (session.in_use() == model) states.emplace_back("in use");
    if (std::ranges::binary_search(edited, model))
      states.emplace_back(std::ranges::binary_search(unsaved, model) ? "unsaved" : "saved elsewhere");
    table.rows.push_back(
        {Value::integer(static_cast<std::int64_t>(model + 1)), Value::string(path), Value::string(join(states, ", "))});
  }
  const std::size_t count = table.rows.size();
  session.screen.page(std::move(table));
  session.screen.remark(counted(count, "model"));
}

void use_model(Session& session, const Arguments& arguments) {
  const std::vector<Word> words = arguments.take(0, 1);
  const bool all = words.empty() || (words[0].text == "all" && !words[0].quoted);
  session.use(all ? std::nullopt : std::optional(session.model_named(words[0].text)));
  session.screen.remark(
      all ? concat("Using ", counted(session.database().size(), "model"), '.')
          : concat("Using ", printable(session.database().path(session.model())), " until .use is given alone."));
}

void print_summary(Session& session, const Arguments& arguments) {
  const std::vector<Word> words = arguments.take(0, 1);
  if (words.empty() && !session.sole_model() && session.database().size() > 0)
    return session.screen.page(zoo_lines(session));
  const std::size_t model = words.empty() ? session.model() : session.model_named(words[0].text);
  session.screen.page(
      model_lines(summarize(session.database(), model), session.database().path(model), session.screen.output()));
}

void print_schema(Session& session, const Arguments& arguments) {
  const std::string op = arguments.take(1, 1)[0].text;
  const OperatorHelp help = operator_help(session.database(), session.sole_model(), op);
  std::vector<std::string> versions;
  versions.reserve(help.all_versions.size());
  for (const int version : help.all_versions) versions.push_back(concat(version));
  Output& output = session.screen.report_output();
  output.write(concat(output.styled(Style::kBold, op), ", version ", help.version,
                      help.deprecated ? ", deprecated" : "", " (ONNX has ", join(versions, ", "), ")\n"));
  write_table(help.parts, session.screen.mode, session.screen.output());
}

}  // namespace onnxql::shell

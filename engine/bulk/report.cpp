// A model's report as plain values.

#include <array>

#include "engine/plain_values.h"
#include "onnxql/rewrite.h"

namespace onnxql {
namespace {

using namespace plain;

Value skipped_value(const RuleSummary::Skipped& skipped) {
  return object({{"reason", Value::string(skipped.reason)}, {"rows", number(skipped.rows)}});
}

Value rule_value(const RuleSummary& rule) {
  return object({{"rule", Value::string(rule.rule)},
                 {"applied", number(rule.applied)},
                 {"skipped", list_of(rule.skipped, skipped_value)}});
}

Value result_value(const StatementRows& result) {
  const auto row_value = [&](const List& row) {
    Map fields;
    for (const auto& [column, value] : std::views::zip(result.table.columns, row)) fields.set(column, value);
    return Value::map(std::move(fields));
  };
  return object({{"statement", text(result.statement)}, {"rows", list_of(result.table.rows, row_value)}});
}

Value change_value(const ModelReport::OpChange& change) {
  return object({{"op", Value::string(change.op)}, {"before", number(change.before)}, {"after", number(change.after)}});
}

Value difference_value(const Verification::Difference& difference) {
  return object({{"name", Value::string(difference.tensor)},
                 {"absolute", Value::real(difference.absolute)},
                 {"relative", Value::real(difference.relative)}});
}

Value verification_value(const Verification& verification) {
  constexpr std::array<std::string_view, 3> kVerdicts{"passed", "different", "not verified"};
  return object({{"verdict", Value::string(kVerdicts.at(static_cast<std::size_t>(verification.verdict)))},
                 {"reason", text_or_null(verification.reason)},
                 {"outputs", list_of(verification.outputs, difference_value)},
                 {"inner_tensors", number(verification.inner_tensors)}});
}

}  // namespace

Value ModelReport::to_value() const {
  std::uint64_t applied = 0;
  std::uint64_t skipped = 0;
  for (const RuleSummary& rule : rules) {
    applied += rule.applied;
    for (const RuleSummary::Skipped& kind : rule.skipped) skipped += kind.rows;
  }
  const std::string_view outcome = changed ? "changed" : "unchanged";
  return object({{"model", Value::string(path)},
                 {"status", Value::string(error ? "failed" : outcome)},
                 {"output", text_or_null(output)},
                 {"error", error ? Value::string(error->message) : Value()},
                 {"applied", number(applied)},
                 {"skipped", number(skipped)},
                 {"rules", list_of(rules, rule_value)},
                 {"results", list_of(results, result_value)},
                 {"operators_before", number(operators_before)},
                 {"operators_after", number(operators_after)},
                 {"op_changes", list_of(op_changes, change_value)},
                 {"verification", verification ? verification_value(*verification) : Value()}});
}

}  // namespace onnxql

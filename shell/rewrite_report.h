#pragma once

#include <span>
#include <string>

#include "onnxql/rewrite.h"
#include "shell/command.h"
#include "shell/terminal.h"

// What `onnxql rewrite` and the shell both say of rewrites, and the options of verification that both take.
namespace onnxql::shell {

// A few lines on one model: its operators, each rule's count, its verification, and what the script returned. Nothing
// if there is nothing to say. A failure's message is not repeated.
void write_report(const ModelReport& report, Output& output);
// "2 of 3 models changed: 5 rows applied, 1 skipped; 1 model failed". `models` is how many there are in all.
[[nodiscard]] std::string totals_text(std::span<const ModelReport> reports, std::size_t models);

// The value of --weights.
[[nodiscard]] inline Weights weights_named(std::string_view name) {
  return name == "embed" ? Weights::kEmbed : name == "external" ? Weights::kExternal : Weights::kKeep;
}

// --tolerance, --dim and so on. Each also sets `wanted`. The targets must outlive the options.
[[nodiscard]] std::vector<Option> verify_options(VerifyOptions& target, bool& wanted);

}  // namespace onnxql::shell

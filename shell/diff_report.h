#pragma once

#include <string>
#include <vector>

#include "onnxql/diff.h"
#include "shell/terminal.h"

// A comparison in words, for `onnxql diff` and the shell. The lines are styled for `output`, and have no line ends.
namespace onnxql::shell {

[[nodiscard]] std::vector<std::string> diff_lines(const Diff& diff, const Output& output);
// "Operators: 2 added (Gelu), 5 removed (Mul 2, Add, Div, Erf), 40 the same."
[[nodiscard]] std::string diff_totals(const Diff& diff);

}  // namespace onnxql::shell

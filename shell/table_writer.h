#pragma once

#include <memory>

#include "shell/row_writer.h"

namespace onnxql::shell {

// Boxed tables. On a terminal they fit its width, and long cells wrap; elsewhere every cell is whole, on one line.
[[nodiscard]] std::unique_ptr<RowWriter> make_table_writer(Output& output);

}  // namespace onnxql::shell

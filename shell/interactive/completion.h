#pragma once

#include "shell/interactive/line_editor.h"
#include "shell/interactive/session.h"

namespace onnxql::shell {

// Completes commands, their arguments, and statements, from what the session has open. `session` must outlive it.
[[nodiscard]] Completer make_completer(Session& session);

}  // namespace onnxql::shell

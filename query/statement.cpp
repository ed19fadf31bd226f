#include "query/statement.h"

#include "base/text.h"

namespace onnxql {

std::string Statement::title() const {
  if (!name.empty()) return name;
  const std::string& script = span.script->name;
  return concat(script.empty() ? "line " : script + ':', locate(span).line);
}

}  // namespace onnxql

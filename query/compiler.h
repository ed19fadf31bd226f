#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/schema.h"
#include "query/expression.h"
#include "query/statement.h"

namespace onnxql {

namespace syntax {
struct Definition;
struct Command;
}  // namespace syntax

// What the names in a script can refer to, besides its variables.
struct Environment {
  // Loading ONNX's schemas takes milliseconds, so this is called only when they are needed.
  const Schemas& (*schemas)();
  // Reads what `INCLUDE name` means in the script `from`. Equal scripts get equal names.
  std::function<Script(const std::string& name, const Script& from)> include;
  // The value of an expression that needs no model.
  std::function<Value(const Expression&, std::uint32_t slot_count)> evaluate;
  Map parameters;
  Map defaults;
  std::map<std::string, std::shared_ptr<const HostFunction>, std::less<>> functions;
  std::map<std::string, std::shared_ptr<const syntax::Definition>, std::less<>> definitions;
};

// From text to plans: parses, binds and plans.
class Compiler {
 public:
  explicit Compiler(Environment environment) : environment_(std::move(environment)) {}

  [[nodiscard]] Environment& environment() { return environment_; }
  // Definitions stay for later scripts, unless this one fails.
  std::vector<Statement> compile(const Script& script);

 private:
  void add_script(const Script& script, std::vector<Statement>& out);
  void add(const syntax::Command& command, std::vector<Statement>& out);
  void add_query(const syntax::Command& command, std::vector<Statement>& out);
  void add_repeat(const syntax::Command& command, std::vector<Statement>& out);
  void include(const syntax::Command& command, std::vector<Statement>& out);

  Environment environment_;
  std::vector<std::string> including_;
  std::size_t compiled_bytes_ = 0;
};

// Nothing unless the text is a literal, such as `[1, 'a']`.
[[nodiscard]] std::optional<Value> parse_literal(std::string_view text);

}  // namespace onnxql

#include "engine/scripts.h"

#include <filesystem>

#include "base/limits.h"
#include "base/text.h"
#include "onnxql/onnxql.h"
#include "query/shipped.h"
#include "storage/file.h"

namespace onnxql {

std::vector<std::string> shipped_scripts() {
  std::vector<std::string> names;
  for (const ShippedScript& script : all_shipped_scripts()) names.push_back(concat(kShippedPrefix, script.name));
  return names;
}

Script read_script(const std::string& name) {
  if (name.starts_with(kShippedPrefix)) {
    for (const ShippedScript& script : all_shipped_scripts()) {
      if (script.name == std::string_view(name).substr(kShippedPrefix.size())) return {std::string(script.text), name};
    }
    const std::string hint = suggest(name, shipped_scripts());
    throw Error(Error::Stage::kUsage, concat("there is no script ", in_quotes(name)), {},
                hint.empty() ? "there are " + join(shipped_scripts(), ", ") : hint);
  }
  try {
    return {read_text_file(name == "-" ? "/dev/stdin" : name, limits::kScriptBytes), name == "-" ? "" : name};
  } catch (const Error& error) {
    if (error.stage == Error::Stage::kStopped) throw;
    fail_usage("cannot read the script ", in_quotes(name), ": ", error.message);
  }
}

Script included_script(const std::string& name, const Script& from) {
  if (name.starts_with(kShippedPrefix)) return read_script(name);
  const std::filesystem::path path = std::filesystem::path(from.name).parent_path() / name;
  Script script = read_script(path.native() == "-" ? "./-" : path.native());
  script.name = path.lexically_normal();
  return script;
}

}  // namespace onnxql

#pragma once

#include <string>
#include <vector>

#include "onnxql/onnxql.h"

namespace onnxql::shell {

// The definitions and edits of a shell, kept so that they can be saved as a script.
class Journal {
 public:
  // A script that has run. `edited` says whether it became a step of the Workspace. `only_in` is the model that it was
  // confined to, if any.
  void add(const Script& script, bool edited, const Map& parameters, const std::string& only_in);
  // Drops the edits of the last step. Its definitions stay.
  void undo();
  void forget_edits();

  [[nodiscard]] bool has_edits() const { return steps_ > 0; }
  // For a file in `folder`: the paths of INCLUDEs lead from there.
  [[nodiscard]] std::string script(const std::string& folder) const;
  // What makes the definitions again.
  [[nodiscard]] std::vector<Script> definitions() const;

 private:
  struct Item {
    std::string text;      // Empty for an INCLUDE.
    std::string included;  // An absolute path, or std:NAME.
    std::size_t step = 0;  // From 1 for an edit.
    Map parameters;
    std::string only_in;
    bool is_forgotten = false;  // An INCLUDE that edited models which are closed by now.
  };

  std::vector<Item> items_;
  std::size_t steps_ = 0;
};

}  // namespace onnxql::shell

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "shell/interactive/libedit.h"

namespace onnxql::shell {

// What was typed, in this shell and in earlier ones. It is kept in $ONNXQL_HISTORY, or else in ~/.onnxql_history.
class InputHistory : private LibEdit {
 public:
  InputHistory();

  void add(const std::string& entry);
  // The newest first.
  [[nodiscard]] std::vector<std::string> entries() const;
  [[nodiscard]] History* get() const { return list_.get(); }

 private:
  using List = std::unique_ptr<History, void (*)(History*)>;
  [[nodiscard]] List load() const;

  std::string path_;
  List list_;
};

}  // namespace onnxql::shell

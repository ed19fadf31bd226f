#include "shell/interactive/history.h"

#include <cstdlib>

#include "shell/interactive/entry.h"

namespace onnxql::shell {
namespace {

std::string history_path() {
  const char* path = std::getenv("ONNXQL_HISTORY");
  return path != nullptr ? path : expanded_path("~/.onnxql_history");
}

}  // namespace

InputHistory::InputHistory() : path_(history_path()), list_(load()) {}

InputHistory::List InputHistory::load() const {
  constexpr int kEntries = 1000;
  List list(history_init(), history_end);
  HistEvent event;
  history(list.get(), &event, H_SETSIZE, kEntries);
  history(list.get(), &event, H_SETUNIQUE, 1);
  history(list.get(), &event, H_LOAD, path_.c_str());
  return list;
}

void InputHistory::add(const std::string& entry) {
  HistEvent event;
  history(list_.get(), &event, H_ENTER, entry.c_str());
  // Read anew, to keep what other shells have added since.
  const List stored = load();
  history(stored.get(), &event, H_ENTER, entry.c_str());
  history(stored.get(), &event, H_SAVE, path_.c_str());
}

std::vector<std::string> InputHistory::entries() const {
  std::vector<std::string> entries;
  HistEvent event;
  for (int step = H_FIRST; history(list_.get(), &event, step) == 0; step = H_NEXT) entries.emplace_back(event.str);
  return entries;
}

}  // namespace onnxql::shell

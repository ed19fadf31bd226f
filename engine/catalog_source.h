#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "query/statement.h"
#include "storage/catalog/catalog.h"

// What queries ask of a catalog as a whole.
namespace onnxql {

// The entries that may pass.
[[nodiscard]] Catalog::Selection select_entries(Catalog& catalog, const Prefilter& needs);

// Watches whether a catalog's files have changed.
class StalenessWatch {
 public:
  // A warning, unless the catalog is current or the same was said last time. Looking costs a system call for each
  // file, so in a run of quick queries it is done only as often as keeps it to a small share of the time.
  [[nodiscard]] std::optional<Error> look(Catalog& catalog);

 private:
  std::chrono::steady_clock::time_point next_look_;
  std::string said_;
};

}  // namespace onnxql

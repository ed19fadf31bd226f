#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "onnxql/onnxql.h"

// Catalogs: SQLite files that answer queries without the models' files. `Database::add` opens one.
namespace onnxql {

struct IndexOptions {
  // Forget every model and folder that this call does not name.
  bool only = false;
};

// In models.
struct IndexSummary {
  std::size_t added = 0;
  std::size_t changed = 0;
  std::size_t unchanged = 0;
  std::size_t removed = 0;
  std::size_t failed = 0;  // Not counted among the others.
};

// Makes the catalog if need be, adds `sources` (models and folders) to those that it remembers, and brings it up to
// date with all of them. Only files that are new or changed are read. The models of a remembered folder that is gone as
// a whole stay. The observer hears of progress, and of each file that cannot be read; those are kept with the reason.
// If the call is stopped or killed, the catalog stays usable, and the next call goes on from there.
IndexSummary index(std::span<const std::string> sources, const std::string& catalog, const IndexOptions& how,
                   const Options& options, Observer& observer);

// The columns `path`, `state` and `reason` for each file that the catalog does not stand for as it is now. The state
// is 'failed', 'changed', 'gone' or 'new'.
[[nodiscard]] Table catalog_status(const std::string& catalog, const Options& options = {});

}  // namespace onnxql

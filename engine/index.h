#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "onnxql/catalog.h"
#include "storage/catalog/catalog.h"
#include "storage/model_finder.h"

// Keeping a catalog in step with its files; `index` itself is declared in onnxql/catalog.h.
namespace onnxql {

[[nodiscard]] std::shared_ptr<Catalog> open_catalog(const std::string& path);
// The models in the catalog's folders that it has no entry for.
[[nodiscard]] std::vector<std::string> unindexed_models(const Catalog& catalog);
// Reads the files of some entries again. `catalog` itself goes on showing them as they were.
void reindex_entries(const Catalog& catalog, std::span<const std::size_t> entries, int threads);
// Makes an existing catalog hold just these models, on one thread.
IndexSummary index_only(std::span<const FoundModel> models, const std::string& catalog, Observer& observer);

}  // namespace onnxql

#pragma once

#include <string>

#include "storage/catalog/sqlite.h"

// The tables and views of a catalog, which docs/catalog.md describes.
namespace onnxql {

// Raise it with any change to the tables, the blobs, or how the indexer numbers vertices.
inline constexpr int kCatalogFormat = 1;

// Makes an empty catalog unless there is a file with content. It appears whole or not at all.
void create_catalog_if_absent(const std::string& path);
// Returns `path`, and fails (kUsage) unless it is an SQLite file.
const std::string& require_database(const std::string& path);
// Fails (kUsage) unless the connection is to a catalog that this release can read.
void check_catalog_format(sql::Connection& connection, const std::string& path);

}  // namespace onnxql

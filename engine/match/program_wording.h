#pragma once

#include <string>
#include <vector>

#include "query/search.h"
#include "storage/model.h"

namespace onnxql {

// How the pattern is searched for in this model, a line for each thing done.
[[nodiscard]] std::vector<std::string> program_in_words(const Search& search, const Model& model);

}  // namespace onnxql

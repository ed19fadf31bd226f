#pragma once

#include <span>

#include "onnxql/picture.h"
#include "storage/model.h"

namespace onnxql {

// The picture of one row, whose pieces (handles or descriptions) are of this model. It costs what it draws.
[[nodiscard]] Picture picture_of(const Model& model, std::span<const Value> row, const PictureOptions& options = {});

}  // namespace onnxql

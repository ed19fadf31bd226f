#pragma once

#include <string>
#include <string_view>

#include "onnxql/weights.h"
#include "storage/model.h"
#include "storage/save/data_users.h"

// Writing a model with its external data. Weights stream from file to file, and memory follows the graph.
namespace onnxql {

struct SaveRequest {
  std::string target;  // The text form, if it ends in `.onnxtxt`.
  Weights weights = Weights::kKeep;
  // The target is the model's own file, which must still be as it was read. Everything is then synced, and a file that
  // would come out the same is not touched.
  bool in_place = false;
  // Written instead of the model's own skeleton, if not empty. Its tensors must be the model's.
  std::string_view skeleton;
};

struct Saved {
  bool written = false;
  std::string missing_data;  // Says which data files are missing, if any. The references to them are kept.
};

// At every moment the target, with its data, is wholly old or wholly new: data goes under names that nothing has, the
// model is renamed last, and only then is data deleted that the old target alone needed.
[[nodiscard]] Saved save_model(const Model& model, const SaveRequest& request, DataUsers& users);

// A serialized ModelProto. Precondition: `weights` is not kExternal.
[[nodiscard]] std::string model_bytes(const Model& model, Weights weights);

}  // namespace onnxql

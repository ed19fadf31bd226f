#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/verify/inputs.h"
#include "storage/onnx/runtime.h"
#include "storage/save/data_users.h"

namespace onnxql {

// A folder for temporary files, deleted with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// By name: the tensors that each value holds.
using Results = std::map<std::string, std::vector<TensorData>>;

// A model in ONNX Runtime that also returns tensors from its inside, and whose random operators are seeded.
class Variant {
 public:
  // Readers of a tensor in `cut` get an input of that name and type instead; what is returned is still computed.
  Variant(const Model& model, const std::set<std::string>& wanted, const Tensors& cut, int threads);

  [[nodiscard]] Results run(const Tensors& inputs);
  // From now on, a run fails if it makes tensors far larger than the runs so far have made.
  void forbid_growth();

 private:
  ScratchFolder folder_;
  std::string path_;
  std::vector<std::string> wanted_;
  std::vector<std::string> fetched_;  // What those are called in the variant.
  int threads_;
  bool is_random_ = false;
  std::optional<Session> session_;
  Session::Meter meter_;
};

}  // namespace onnxql

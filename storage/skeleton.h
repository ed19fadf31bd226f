#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "storage/file.h"
#include "storage/wire.h"

// A skeleton is a ModelProto in which the elements of each large tensor, at any depth, are replaced by a Payload:
// a field that says where they lie. It is valid protobuf, and its size follows the graph, not the weights.
namespace onnxql {

// Tensors of up to this many bytes stay in the skeleton.
inline constexpr std::uint64_t kInlineTensorBytes = 1024;

struct Payload {
  // Protobuf reserves this number, so no version of TensorProto can have it.
  static constexpr std::uint32_t kField = 19'777;

  static Payload decode(std::string_view bytes);
  // With its tag.
  [[nodiscard]] std::string encode() const;

  std::uint32_t field = 0;  // The field of TensorProto that it stands for.
  std::uint32_t store = 0;  // Among the model's stores; 0 is the file that it came from.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

// Reads all of a model but its large tensors, whose payloads refer to store 0.
[[nodiscard]] std::string read_skeleton(const Store& file);

// Calls `each` for every TensorProto of a skeleton.
void for_each_tensor(std::string_view skeleton, const std::function<void(std::string_view)>& each);
// The skeleton with each TensorProto replaced by what `change` returns, if anything.
[[nodiscard]] std::string transform_tensors(std::string_view skeleton,
                                            const std::function<std::optional<std::string>(std::string_view)>& change);

// The whole model that a skeleton stands for, as a list of pieces. The skeleton must outlive it.
class Expansion {
 public:
  Expansion(std::string_view skeleton, std::span<const Store> stores);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  void write_to(File& file) const;
  [[nodiscard]] std::string bytes() const;

  // In this order: `header`, `kept`, the payload.
  struct Piece {
    std::string header;
    std::string_view kept;
    Payload payload;
  };

 private:
  std::vector<Piece> pieces_;
  std::span<const Store> stores_;
  std::uint64_t size_;
};

}  // namespace onnxql

#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/tensor.h"

namespace onnxql {

// A model in ONNX Runtime, on the CPU and without its graph optimizations. The library is loaded when the first session
// is made. Whatever it refuses is thrown as Error::Stage::kModel, in its own words. Threads may each have sessions.
class Session {
 public:
  // The elements are borrowed until the run ends.
  struct Input {
    static Input of(std::string name, const TensorData& data) {
      return {std::move(name), data.dtype, data.dims, data.bytes, data.strings};
    }

    std::string name;
    DataType dtype = DataType::kUndefined;
    std::span<const std::int64_t> dims;
    std::string_view bytes;  // Canonical, and aligned as `new` aligns.
    std::span<const std::string> strings;
  };

  // The sizes of the tensors that runs make, in bytes.
  struct Meter {
    std::uint64_t largest = 0;
    std::uint64_t allowed = UINT64_MAX;  // A run that wants a larger one fails.
  };

  // Runs a serialized ModelProto once, on the calling thread, and gives one tensor for each name. Fails if an output
  // is a sequence, a map or an empty optional. With `isolated`, a child process does it, and a crash is a failure too.
  [[nodiscard]] static std::vector<TensorData> evaluate(std::string_view model, std::span<const Input> inputs,
                                                        std::span<const std::string> outputs, bool isolated);

  // External data is looked for beside the file.
  static Session of_file(const std::string& path, int threads);

  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  // For each name, the tensors that it holds in order: a sequence's items, or a map's keys and then its values.
  // It keeps to the memory budget, and stops half way if the watch says so.
  [[nodiscard]] std::vector<std::vector<TensorData>> run(std::span<const Input> inputs,
                                                         std::span<const std::string> outputs, Meter& meter);

 private:
  struct Handle;
  explicit Session(std::unique_ptr<Handle> handle);

  std::unique_ptr<Handle> handle_;
};

}  // namespace onnxql

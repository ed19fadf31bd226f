#pragma once

#include <string>
#include <vector>

#include "onnxql/picture.h"
#include "shell/command.h"
#include "shell/reporter.h"

// What `onnxql query` and the shell share to draw and export their results.
namespace onnxql::shell {

// A Reporter that also keeps the first rows of the last result.
class RowKeeper : public Reporter {
 public:
  static constexpr std::size_t kMostRows = 10'000;

  using Reporter::Reporter;
  void begin(std::span<const std::string> columns) override;
  bool row(std::span<const Value> values) override;

  Table kept;
  std::size_t row_count = 0;  // Those not kept too.
};

// --neighbours and --nodes. `target` must outlive them.
[[nodiscard]] std::vector<Option> picture_options(PictureOptions& target);
// Fails if there is nothing in the picture, and warns if it was cut.
void check_picture(const Picture& picture);
// Styled for `output` and cut to its width, without line ends.
[[nodiscard]] std::vector<std::string> picture_lines(const Picture& picture, const Output& output);

}  // namespace onnxql::shell

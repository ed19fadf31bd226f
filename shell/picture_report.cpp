#include "shell/picture_report.h"

#include "base/text.h"
#include "shell/layout.h"

namespace onnxql::shell {

void RowKeeper::begin(std::span<const std::string> columns) {
  kept = {.columns = {columns.begin(), columns.end()}};
  row_count = 0;
  Reporter::begin(columns);
}

bool RowKeeper::row(std::span<const Value> values) {
  if (row_count++ < kMostRows) kept.rows.emplace_back(values.begin(), values.end());
  return Reporter::row(values);
}

std::vector<Option> picture_options(PictureOptions& target) {
  return {count_option("--neighbours", "How many steps around the match to draw (default: 1)", target.neighbours),
          {"--nodes", "N", concat("The most nodes to draw (default: ", target.most_nodes, ')'),
           [&](const std::string& text) { target.most_nodes = std::max(1, parse_count(text, "--nodes")); }}};
}

void check_picture(const Picture& picture) {
  if (picture.nodes.empty()) {
    throw Error(Error::Stage::kUsage, "the result holds no operator or tensor to draw", {},
                "return the operator itself (RETURN n), rather than its properties");
  }
  if (picture.cut) print_warning(Error(Error::Stage::kUsage, "only the first part is drawn; --nodes N allows more"));
}

std::vector<std::string> picture_lines(const Picture& picture, const Output& output) {
  std::vector<std::string> lines;
  for (const PictureLine& line : to_lines(picture)) {
    const std::size_t used = display_width(line.lanes) + display_width(line.title) + 1;
    const std::string rest = output.width() > used ? cut(line.rest, output.width() - used) : line.rest;
    std::string text =
        concat(line.lanes, output.styled(line.matched ? Style::kYellow : Style::kPlain, line.title),
               line.title.empty() ? "" : " ", output.styled(line.matched ? Style::kPlain : Style::kDim, rest));
    text.erase(text.find_last_not_of(' ') + 1);
    lines.push_back(std::move(text));
  }
  return lines;
}

}  // namespace onnxql::shell

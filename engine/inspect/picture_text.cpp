// Pictures for a terminal.

#include <algorithm>
#include <set>

#include "base/text.h"
#include "onnxql/picture.h"

namespace onnxql {
namespace {

using Node = Picture::Node;

// A lane carries the outputs of one node down to the last line that reads them.
class Lanes {
 public:
  explicit Lanes(const Picture& picture) : producers_(picture.nodes.size()), last_reader_(picture.nodes.size()) {
    for (const Picture::Edge& edge : picture.edges) {
      if (edge.from >= edge.to) continue;  // It closes a cycle.
      producers_[edge.to].insert(edge.from);
      last_reader_[edge.from] = std::max(last_reader_[edge.from], edge.to);
    }
  }

  // A line between those of two nodes.
  [[nodiscard]] std::string passing() const {
    std::string line;
    for (const std::size_t carried : lanes_) line += carried == kFree ? "  " : "│ ";
    return line;
  }

  // Call it for each node in turn.
  std::string draw(std::size_t node, std::string_view mark) {
    const auto is_read = [&](std::size_t carried) { return producers_[node].contains(carried); };
    const auto ends_here = [&](std::size_t carried) { return is_read(carried) && last_reader_[carried] == node; };
    std::size_t own = std::ranges::find_if(lanes_, ends_here) - lanes_.begin();
    if (own == lanes_.size()) own = free_lane();
    last_own_ = own;
    std::size_t left = own;
    std::size_t right = own;
    for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
      if (!is_read(lanes_[lane])) continue;
      left = std::min(left, lane);
      right = std::max(right, lane);
    }
    std::string line;
    for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
      const std::size_t carried = lanes_[lane];
      if (lane == own) {
        line += mark;
      } else if (ends_here(carried)) {
        line += lane == left ? "╰" : lane == right ? "╯" : "┴";
      } else if (is_read(carried)) {
        line += lane == left ? "├" : lane == right ? "┤" : "┼";
      } else {
        line += carried != kFree ? "│" : lane > left && lane < right ? "─" : " ";
      }
      line += lane >= left && lane < right ? "─" : " ";
      if (ends_here(carried)) lanes_[lane] = kFree;
    }
    if (last_reader_[node] > node) lanes_[own] = node;
    return line;
  }

  [[nodiscard]] bool idle() const {
    return std::ranges::all_of(lanes_, [](std::size_t carried) { return carried == kFree; });
  }

 private:
  static constexpr std::size_t kFree = SIZE_MAX;

  // A mark right below another reads as its reader, so that place is left out. Idle lanes get an empty line instead.
  std::size_t free_lane() {
    const std::size_t avoided = idle() ? kFree : last_own_;
    for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
      if (lanes_[lane] == kFree && lane != avoided) return lane;
    }
    lanes_.push_back(kFree);
    return lanes_.size() - 1;
  }

  std::size_t last_own_ = kFree;
  std::vector<std::set<std::size_t>> producers_;
  std::vector<std::size_t> last_reader_;
  std::vector<std::size_t> lanes_;
};

std::string rest_of(const Node& node) {
  std::vector<std::string> parts;
  if (!node.name.empty()) {
    parts.push_back(node.name.starts_with("-> ") ? "-> " + in_quotes(node.name.substr(3)) : in_quotes(node.name));
  }
  if (!node.type.empty()) parts.push_back(node.type);
  if (!node.notes.empty()) parts.push_back(concat('{', join(node.notes, ", "), '}'));
  return join(parts, " ");
}

std::string place_of(const Picture& picture, std::size_t group) {
  if (group == Picture::kNoGroup) return "the main graph";
  const auto& [title, parent] = picture.groups[group];
  return parent == Picture::kNoGroup ? title : concat(title, " in ", place_of(picture, parent));
}

}  // namespace

std::vector<PictureLine> to_lines(const Picture& picture) {
  Lanes lanes(picture);
  std::vector<PictureLine> lines;
  std::size_t group = Picture::kNoGroup;
  for (std::size_t i = 0; i < picture.nodes.size(); ++i) {
    const Node& node = picture.nodes[i];
    if (i > 0 && lanes.idle()) lines.emplace_back();
    if (std::exchange(group, node.group) != node.group) {
      lines.push_back({.lanes = lanes.passing(), .rest = concat("in ", place_of(picture, group), ':')});
    }
    const std::string_view mark = node.matched ? "●" : node.kind == Node::Kind::kEllipsis ? "…" : "○";
    lines.push_back({lanes.draw(i, mark), node.title, rest_of(node), node.matched});
  }
  const std::size_t width = display_width(lanes.passing());
  for (PictureLine& line : lines) line.lanes.append(width - display_width(line.lanes), ' ');
  return lines;
}

std::string to_text(const Picture& picture) {
  std::string text;
  for (const PictureLine& line : to_lines(picture)) {
    const std::string whole = concat(line.lanes, line.title, line.title.empty() ? "" : " ", line.rest);
    text += concat(whole.substr(0, whole.find_last_not_of(' ') + 1), '\n');
  }
  return text;
}

}  // namespace onnxql

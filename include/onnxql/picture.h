#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "onnxql/inspect.h"
#include "onnxql/onnxql.h"

// Pictures of the operators in a result, with their neighbours.
namespace onnxql {

// What is to be drawn. It refers to no model, and all its text is printable.
struct Picture {
  static constexpr std::size_t kNoGroup = SIZE_MAX;

  // A body or function; or a model, if there are several.
  struct Group {
    std::string title;
    std::size_t parent = kNoGroup;  // An earlier group.
  };
  struct Node {
    enum class Kind : std::uint8_t { kOperator, kPort, kWeight, kEllipsis };

    Kind kind = Kind::kOperator;
    bool matched = false;            // Otherwise a neighbour.
    std::string title;               // "Conv", "Input".
    std::string name;                // For an operator without one, "-> " and that of its output.
    std::string type;                // Of its first output.
    std::vector<std::string> notes;  // Constant inputs and attributes.
    std::size_t group = kNoGroup;
  };
  struct Edge {
    std::size_t from = 0;
    std::size_t to = 0;
    std::string type;
    bool matched = false;
  };

  std::string title;
  std::vector<Group> groups;
  std::vector<Node> nodes;  // Each after those that it reads, unless they lie on a cycle.
  std::vector<Edge> edges;
  bool cut = false;  // Whether part of the match was left out, for PictureOptions::most_nodes.
};

struct PictureOptions {
  int neighbours = 1;  // How many steps around the match are drawn.
  std::size_t most_nodes = 300;
};

// Draws the operators, tensors, edges and graphs that the rows hold, at any depth of lists and maps. The operators
// that lead from a tensor of a row to its other pieces count as matched too. The picture is empty if they hold none.
// The rows must come from this Database, with no edit since.
[[nodiscard]] Picture picture_of(Database& database, std::span<const List> rows, const PictureOptions& options = {});
[[nodiscard]] Picture picture_of(Database& database, const Subgraph& subgraph, const PictureOptions& options = {});

[[nodiscard]] std::string to_dot(const Picture& picture);
// One <svg> element, laid out by Graphviz. It may stand in a page or a file. Threads may call it, but take turns.
[[nodiscard]] std::string to_svg(const Picture& picture);
// A page that needs no other file.
[[nodiscard]] std::string to_html(const Picture& picture);

// A picture for a terminal has a line for each node, and its edges run in lanes on the left.
struct PictureLine {
  std::string lanes;  // Equally wide in every line.
  std::string title;
  std::string rest;
  bool matched = false;
};
[[nodiscard]] std::vector<PictureLine> to_lines(const Picture& picture);
[[nodiscard]] std::string to_text(const Picture& picture);

// In the form that the name's extension asks for: .svg, .html, .dot or .txt.
void save_picture(const Picture& picture, const std::string& path);
[[nodiscard]] bool is_picture_path(const std::string& path);
// Fails (kUsage) unless `save_picture` knows the extension.
void check_picture_path(const std::string& path);

}  // namespace onnxql

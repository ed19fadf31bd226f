// Pictures as DOT, and laid out by Graphviz.

#include <graphviz/gvc.h>

#include <array>
#include <filesystem>
#include <mutex>
#include <ranges>

#include "base/shared_library.h"
#include "base/text.h"
#include "onnxql/picture.h"
#include "onnxql/text_file.h"

namespace onnxql {
namespace {

using Node = Picture::Node;

constexpr std::string_view kAccent = "#c2410c";
constexpr std::string_view kFaint = "#64748b";

// All text goes into HTML-like labels, where only these characters mean anything. Graphviz reads a backslash there
// twice, as in `\N` for the node's name.
std::string markup(std::string_view text, bool for_graphviz = true) {
  std::string out;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (text.substr(i, 3) == "\xEF\xBF\xBE" || text.substr(i, 3) == "\xEF\xBF\xBF") {  // XML forbids these two.
      out += "\xEF\xBF\xBD";
      i += 2;
    } else if (c == '\\' && for_graphviz) {
      out += "\\\\";
    } else if (c == '&' || c == '<' || c == '>' || c == '"') {
      out += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&quot;";
    } else {
      out += c == ']' ? "&#93;" : std::string(1, c);
    }
  }
  return out;
}

std::string small_line(std::string_view text, std::string_view colour) {
  if (text.empty()) return "";
  return concat(R"(<tr><td><font point-size="9" color=")", colour, R"(">)", markup(text), "</font></td></tr>");
}

std::string node_statement(const Node& node, std::size_t number) {
  if (node.kind == Node::Kind::kEllipsis) {
    return concat("  n", number, R"( [shape=plaintext, style="", fontsize=9, fontcolor=")", kFaint, R"(", label=<)",
                  markup(node.title), ">];\n");
  }
  std::string rows = concat("<tr><td><b>", markup(node.title.empty() ? "?" : node.title), "</b></td></tr>",
                            small_line(node.name, kFaint));
  for (const std::string& note : node.notes) rows += small_line(note, "#0f172a");
  const std::string_view fill = node.matched                         ? "#ffedd5"
                                : node.kind == Node::Kind::kOperator ? "#f8fafc"
                                : node.kind == Node::Kind::kPort     ? "#dbeafe"
                                                                     : "#dcfce7";
  return concat("  n", number, R"( [fillcolor=")", fill, '"',
                node.matched ? concat(R"(, class="matched", penwidth=1.8, color=")", kAccent, '"') : "",
                R"(, label=<<table border="0" cellspacing="0" cellpadding="1">)", rows, "</table>>];\n");
}

void append_group(const Picture& picture, std::size_t group, std::string& dot) {
  for (std::size_t i = 0; i < picture.nodes.size(); ++i) {
    if (picture.nodes[i].group == group) dot += node_statement(picture.nodes[i], i);
  }
  for (std::size_t inner = 0; inner < picture.groups.size(); ++inner) {
    if (picture.groups[inner].parent != group) continue;
    dot += concat("  subgraph cluster_", inner, " {\n  label=< ", markup(picture.groups[inner].title), " >;\n");
    append_group(picture, inner, dot);
    dot += "  }\n";
  }
}

// With just the two plug-ins that it needs, Graphviz reads no configuration and loads no fonts.
class Graphviz {
 public:
  // Empty if it fails.
  [[nodiscard]] std::string svg_of(const std::string& dot) const {
    agseterr(AGMAX);  // Nothing is printed.
    Agraph_t* const graph = agmemread(dot.c_str());
    if (graph == nullptr) return "";
    char* data = nullptr;
    std::size_t size = 0;
    if (gvLayout(context_, graph, "dot") == 0) gvRenderData(context_, graph, "svg", &data, &size);
    gvFreeLayout(context_, graph);
    agclose(graph);
    std::string svg = data == nullptr ? "" : std::string(data, size);
    gvFreeRenderData(data);
    return svg;
  }

 private:
  static lt_symlist_t plugin(const SharedLibrary& library, const char* name) {
    return {name, library.find<void>(name)};
  }

  const SharedLibrary core_{"libgvplugin_core.so"};
  const SharedLibrary layout_{"libgvplugin_dot_layout.so"};
  ONNXQL_IMPORT(core_, agclose);
  ONNXQL_IMPORT(core_, agmemread);
  ONNXQL_IMPORT(core_, agseterr);
  ONNXQL_IMPORT(core_, gvContextPlugins);
  ONNXQL_IMPORT(core_, gvFreeLayout);
  ONNXQL_IMPORT(core_, gvFreeRenderData);
  ONNXQL_IMPORT(core_, gvLayout);
  ONNXQL_IMPORT(core_, gvRenderData);
  const std::array<lt_symlist_t, 3> plugins_{plugin(core_, "gvplugin_core_LTX_library"),
                                             plugin(layout_, "gvplugin_dot_layout_LTX_library")};
  GVC_t* const context_ = gvContextPlugins(plugins_.data(), 0);
};

// The layout reckons with Courier. Fixed-width fonts are about equally wide, so the text fits whichever is at hand.
std::string with_screen_font(std::string_view svg) {
  constexpr std::string_view kRoot = "<svg";
  constexpr std::string_view kCourier = R"( font-family="Courier,monospace")";
  std::string out = concat(kRoot, R"( font-family="ui-monospace,Menlo,DejaVu Sans Mono,Consolas,monospace")");
  for (const auto piece : std::views::split(svg.substr(kRoot.size()), kCourier)) out += std::string_view(piece);
  return out;
}

std::string extension_of(const std::string& path) {
  return ascii_lower(std::filesystem::path(path).extension().string());
}

}  // namespace

std::string to_dot(const Picture& picture) {
  std::string dot =
      concat("digraph onnxql {\n",
             R"(  graph [fontname="Courier", fontsize=10, ranksep=0.2, nodesep=0.3, pad=0.15, labeljust=l, )",
             R"(style="rounded,dashed", color="#94a3b8", fontcolor=")", kFaint, "\"];\n",
             R"(  node [fontname="Courier", fontsize=12, shape=box, style="rounded,filled", color="#94a3b8", )",
             "margin=\"0.12,0.04\", height=0.3];\n", R"(  edge [fontname="Courier", fontsize=9, arrowsize=0.6, )",
             R"(color="#94a3b8", fontcolor=")", kFaint, "\"];\n");
  append_group(picture, Picture::kNoGroup, dot);
  for (const Picture::Edge& edge : picture.edges) {
    dot += concat("  n", edge.from, " -> n", edge.to,
                  " [label=", edge.type.empty() ? "\"\"" : concat("<&#160;", markup(edge.type), "&#160;>"),
                  edge.matched ? concat(R"(, penwidth=1.6, color=")", kAccent, '"') : "", "];\n");
  }
  return dot + "}\n";
}

std::string to_svg(const Picture& picture) {
  static std::mutex turn;
  const std::string dot = to_dot(picture);
  const std::scoped_lock lock(turn);
  static const Graphviz graphviz;
  const std::string svg = graphviz.svg_of(dot);
  const std::size_t start = svg.find("<svg");
  if (start == std::string::npos) fail_model("Graphviz could not draw the picture");
  return with_screen_font(std::string_view(svg).substr(start));
}

std::string to_html(const Picture& picture) {
  const std::string title = markup(picture.title, false);
  return concat(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>)",
                title, R"(</title>
<style>
body { margin: 0; font: 14px Helvetica, Arial, sans-serif; color: #0f172a; background: white }
header { position: sticky; top: 0; padding: 10px 16px; background: #f8fafc; border-bottom: 1px solid #cbd5e1 }
header * { margin-right: 16px }
main { padding: 16px; text-align: center }
body:has(input:checked) svg { max-width: 100%; height: auto }
.node:hover path { stroke-width: 3 }
</style></head><body>
<header><b>)",
                title, "</b><span>The match is orange.", picture.cut ? " Only its first part is drawn." : "",
                R"(</span><label><input type="checkbox" checked>Fit the width</label></header>
<main>)",
                to_svg(picture), "</main></body></html>\n");
}

bool is_picture_path(const std::string& path) {
  const std::string extension = extension_of(path);
  return extension == ".svg" || extension == ".html" || extension == ".dot" || extension == ".txt";
}

void check_picture_path(const std::string& path) {
  if (!is_picture_path(path)) {
    fail_usage("a picture's name ends in .svg, .html, .dot or .txt, unlike ", in_quotes(path));
  }
}

void save_picture(const Picture& picture, const std::string& path) {
  check_picture_path(path);
  const std::string extension = extension_of(path);
  save_text(path, [&](const TextSink& sink) {
    sink(extension == ".svg"    ? to_svg(picture)
         : extension == ".html" ? to_html(picture)
         : extension == ".dot"  ? to_dot(picture)
                                : to_text(picture));
  });
}

}  // namespace onnxql

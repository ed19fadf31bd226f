#include "engine/match/program_wording.h"

#include <algorithm>

#include "base/text.h"
#include "engine/match/matcher.h"
#include "engine/match/miss_wording.h"
#include "engine/match/routes.h"
#include "query/pattern_facts.h"

namespace onnxql {
namespace {

using Code = Instruction::Code;

class Wording {
 public:
  Wording(const Search& search, const Model& model)
      : pattern_(search.pattern), model_(model), routes_(model.topology(), nullptr, true) {}

  [[nodiscard]] std::string line(const Instruction& in) const {
    switch (in.code) {
      case Code::kCandidates:
        return concat(in.route.bound ? "go to " : "start at ", route(in.route));
      case Code::kPlace:
        return in.term == nullptr ? "" : place(*in.term);
      case Code::kConstant:
        return concat("compare a constant with ", excerpt(in.term->span));
      case Code::kBranch:
        return "try each way on, in written order";
      case Code::kCheck:
        return concat("check ", excerpt(pattern_.conditions[in.index].expression.span));
      case Code::kExpand:
        return concat("go one edge ", direction(in), " to ", far_end(in));
      case Code::kEnds:
        return concat("take the ends of ", excerpt(in.arrow->span));
      case Code::kReach:
        return concat("search ", direction(in), ", breadth first, for ", far_end(in));
      case Code::kPaths:
        return in.arrow->shortest == Shortest::kNo ? "list the paths between them"
                                                   : "list the shortest paths between them";
      case Code::kApart:
        return "check that the paths share no operator or edge";
      case Code::kClosed:
        return "check that nothing else reads the inner tensors";
      default:
        return "";
    }
  }

 private:
  [[nodiscard]] std::string place(const PatternTerm& term) const {
    const bool free = may_commute(term) && term.operands.size() > 1;
    return concat("match ", head_text(term), free ? ", with its operands in any order" : "");
  }

  [[nodiscard]] static std::string_view direction(const Instruction& in) {
    if (in.arrow->direction == Direction::kEither) return "either way";
    return goes_downstream(in) ? "downstream" : "upstream";
  }

  [[nodiscard]] std::string far_end(const Instruction& in) const { return excerpt(far_node(pattern_, in).span); }

  [[nodiscard]] std::string route(const Route& whole) const {
    const Route& way = routes_.chosen(whole);
    std::vector<std::string> from;
    for (const Route& part : way.from) from.push_back(route(part));
    std::vector<VertexId> buffer;
    switch (way.kind) {
      case Route::Kind::kRegister: {
        const auto named = std::ranges::find_if(pattern_.variables, [&](const PatternVariable& variable) {
          return variable.reg == way.reg && !variable.name.empty();
        });
        return named == pattern_.variables.end() ? "what was matched" : named->name;
      }
      case Route::Kind::kVertices:
        return concat("each ", way.test->label().text(), " (", routes_.ends(way, buffer).size(), " in ",
                      to_text(property_of(model_, vertex_value(0, VertexId::kModel), "name")), ')');
      case Route::Kind::kReaders:
        return concat(from[0], ", then each ", way.test == nullptr ? "operator" : way.test->label().text(),
                      " that reads it");
      case Route::Kind::kOutputs:
        return from[0] + ", then its outputs";
      case Route::Kind::kProducers:
        return from[0] + ", then its producer";
      case Route::Kind::kUnion:
        return join(from, "; and at ");
      default:
        return "each tensor";
    }
  }

  const Pattern& pattern_;
  const Model& model_;
  RouteFollower routes_;
};

}  // namespace

std::vector<std::string> program_in_words(const Search& search, const Model& model) {
  const Wording wording(search, model);
  std::vector<std::string> lines;
  for (const Instruction& in : search.programs[best_program(search, model.topology())].instructions) {
    if (std::string line = wording.line(in); !line.empty()) lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace onnxql

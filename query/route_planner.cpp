#include "query/route_planner.h"

#include <algorithm>

namespace onnxql {
namespace {

using Kind = Route::Kind;

// Farther from the root, a way fans out too much to be worth its planning.
constexpr int kDeepest = 32;

Route through(Kind kind, Route from) {
  Route route{.kind = kind, .bound = from.bound};
  route.from.push_back(std::move(from));
  return route;
}

Route vertices(const VertexTest& test) { return {.kind = Kind::kVertices, .test = &test}; }

std::optional<Route> cheapest(std::vector<Route> ways) {
  const bool bound = std::ranges::any_of(ways, &Route::bound);
  std::erase_if(ways, [&](const Route& way) { return way.bound != bound; });
  if (ways.size() < 2) return ways.empty() ? std::nullopt : std::optional(std::move(ways[0]));
  return Route{.kind = Kind::kCheapest, .bound = bound, .from = std::move(ways)};
}

// The operators of the term's type, and the readers of its operands' types.
Route near_misses_of(const PatternTerm& term) {
  Route all{.kind = Kind::kUnion};
  if (term.is_place()) all.from.push_back(vertices(term.test));
  for (const PatternTerm& operand : term.operands) {
    const bool stands_in =
        term.kind == PatternTerm::Kind::kEither || (term.when_taken != kNoRegister && &operand == term.operands.data());
    if (stands_in) {
      all.from.push_back(near_misses_of(operand));
    } else if (!operand.test.ops().empty()) {
      all.from.push_back(through(Kind::kReaders, vertices(operand.test)));
    }
  }
  return all;
}

void allow_any_reader(Route& route) {
  if (route.kind == Kind::kReaders) {
    route.test = nullptr;
    route.index = kUnlimited;
  }
  for (Route& from : route.from) allow_any_reader(from);
}

}  // namespace

Route RoutePlanner::to(const TopTerm& top) {
  visited_ = {&top};
  const PatternTerm& term = top.term;
  const bool has_type = term.is_place() && term.when_taken == kNoRegister;
  std::optional<Route> route = to_term(term, 0);
  if (!route) return has_type ? vertices(term.test) : Route();
  if (!route->bound || !has_type || term.test.ops().empty()) return std::move(*route);
  // A known tensor may have more readers than the model has operators of the type.
  return {.kind = Kind::kCheapest, .bound = true, .from = {std::move(*route), vertices(term.test)}};
}

Route RoutePlanner::to_operand(const PatternTerm& operand) {
  visited_.clear();
  std::optional<Route> route = to_term(operand, 0);
  return route && route->bound ? std::move(*route) : Route();
}

Route RoutePlanner::to_near_misses(const TopTerm& top) {
  visited_ = {&top};
  std::optional<Route> route = to_term(top.term, 0);
  if (!route || !route->bound) return near_misses_of(top.term);
  allow_any_reader(*route);
  return std::move(*route);
}

std::optional<Route> RoutePlanner::by_register(const PatternTerm& term) const {
  const auto known = [&](Register reg) { return reg != kNoRegister && known_[reg]; };
  const auto start = [](Register reg) { return Route{.kind = Kind::kRegister, .reg = reg, .bound = true}; };
  if (known(term.tensor)) return start(term.tensor);
  if (term.when_taken != kNoRegister) return std::nullopt;
  if (known(term.vertex)) return start(term.vertex);
  for (const PatternTerm& output : term.outputs) {
    if (output.kind == PatternTerm::Kind::kAny && !may_be_null(output) && known(output.tensor))
      return through(Kind::kProducers, start(output.tensor));
  }
  return std::nullopt;
}

std::optional<Route> RoutePlanner::to_term(const PatternTerm& term, int depth) {
  using enum PatternTerm::Kind;
  if (term.when_present != kNoRegister || term.kind == kAbsent || term.kind == kRest || depth > kDeepest)
    return std::nullopt;
  if (std::optional<Route> direct = by_register(term)) return direct;
  std::vector<Route> ways;
  if (term.is_place() && term.when_taken == kNoRegister && !term.test.ops().empty())
    ways.push_back(vertices(term.test));
  if (term.kind == kCall) add_by_operands(term, depth, ways);
  if (term.kind == kEither) {
    Route all{.kind = Kind::kUnion};
    for (const PatternTerm& alternative : term.operands) {
      if (std::optional<Route> way = to_term(alternative, depth + 1)) all.from.push_back(std::move(*way));
    }
    all.bound = std::ranges::all_of(all.from, &Route::bound);
    if (all.from.size() == term.operands.size()) ways.push_back(std::move(all));
  }
  if (!visited_.empty()) add_by_givers(term, depth, ways);
  return cheapest(std::move(ways));
}

void RoutePlanner::add_by_operands(const PatternTerm& call, int depth, std::vector<Route>& ways) {
  const bool optional = call.when_taken != kNoRegister;
  bool fixed = !may_commute(call);
  for (std::uint32_t slot = 0; slot < (optional ? 1 : call.operands.size()); ++slot) {
    fixed &= call.operands[slot].kind != PatternTerm::Kind::kRest;
    std::optional<Route> way = to_term(call.operands[slot], depth + 1);
    if (!way) continue;
    Route& readers = ways.emplace_back(through(Kind::kReaders, std::move(*way)));
    readers.test = &call.test;
    readers.index = fixed ? slot : kUnlimited;
    readers.keeps_own = optional;
  }
}

// A named tensor is also what another term says it is.
void RoutePlanner::add_by_givers(const PatternTerm& term, int depth, std::vector<Route>& ways) {
  for (const auto& [tensor, index] : facts_.givers(term.tensor)) {
    const TopTerm& giver = pattern_.terms[index];
    if (giver.guard != visited_[0]->guard || std::ranges::contains(visited_, &giver)) continue;
    visited_.push_back(&giver);
    std::optional<Route> way = to_term(giver.term, depth + 1);
    if (!way) continue;
    const bool first_output = giver.term.tensor == tensor || giver.term.vertex == tensor;
    ways.push_back(first_output ? std::move(*way)
                                : through(Kind::kOutputs, through(Kind::kProducers, std::move(*way))));
  }
}

}  // namespace onnxql

#include "engine/match/matcher.h"

#include <algorithm>

#include "base/hash.h"
#include "engine/match/may_match.h"
#include "engine/match/routes.h"

namespace onnxql {
namespace {

using Flow = Machine::Flow;

// What could stand at the top of a root in this match, from the top down: each optional operator that was taken, and
// what is left without them.
std::vector<std::pair<std::uint32_t, std::uint32_t>> levels_of(const PatternTerm* term, const Binding& binding) {
  std::vector<std::pair<std::uint32_t, std::uint32_t>> levels;
  while (true) {
    if (term->kind == PatternTerm::Kind::kEither) {
      const auto is_chosen = [&](const PatternTerm& each) { return binding.has(each.when_chosen); };
      const auto chosen = std::ranges::find_if(term->operands, is_chosen);
      if (chosen != term->operands.end()) {
        term = &*chosen;
        continue;
      }
    }
    const bool optional = term->when_taken != kNoRegister;
    if (!optional || binding.has(term->when_taken)) {
      for (auto& above : levels) ++above.second;
      levels.emplace_back(binding[term->tensor], 0);
    }
    if (!optional) return levels;
    term = term->operands.data();
  }
}

}  // namespace

std::size_t best_program(const Search& search, const Topology& topology) {
  if (search.programs.size() == 1) return 0;
  const RouteFollower routes(topology, nullptr, true);
  if (std::ranges::any_of(search.pattern.variables, &PatternVariable::given)) {
    std::vector<VertexId> buffer;
    const Program& from_far_end = search.programs[1];
    return routes.ends(from_far_end.instructions[from_far_end.start].route, buffer).size() <= Machine::kReachesKept ? 1
                                                                                                                    : 0;
  }
  const auto cost = [&](const Program& program) {
    return routes.estimate(program.instructions[program.start].route).total();
  };
  return std::ranges::min_element(search.programs, {}, cost) - search.programs.begin();
}

std::uint64_t Matcher::Keys::hash(std::span<const std::uint32_t> key) {
  return std::ranges::fold_left(key, key.size(), hash_mix);
}

Matcher::Matcher(const Search& search, Evaluator& evaluator, bool resident, bool reads_bindings, Taker take)
    : search_(search),
      evaluator_(evaluator),
      resident_(resident),
      reads_bindings_(reads_bindings || search.has_optional_roots),
      take_(std::move(take)),
      machines_(search.programs.size()) {}

bool Matcher::run(const NumberedModel& open) {
  open_ = &open;
  if (std::exchange(serial_, open.serial) != open.serial) {
    machine_ = nullptr;
    if (!may_match(search_.needs, *open.model)) return true;
    const std::size_t best = best_program(search_, open.model->topology());
    if (!machines_[best])
      machines_[best] =
          std::make_unique<Machine>(search_, search_.programs[best], evaluator_, static_cast<Listener&>(*this),
                                    Machine::Settings{.resident = resident_});
    machine_ = machines_[best].get();
  }
  if (machine_ == nullptr) return true;
  const auto search = [&](bool for_shadows) {
    finds_shadows_ = for_shadows;
    seen_.clear();
    return !machine_->prepare(open) || machine_->run() != Flow::kStop;
  };
  shadows_.clear();
  if (search_.has_optional_roots) search(true);
  return search(false);
}

void Matcher::sort_roots(const Binding& binding, std::vector<VertexId>& roots) const {
  roots.clear();
  for (const PatternTerm* root : search_.roots) {
    if (binding.has(root->tensor)) roots.push_back(binding.vertex(root->tensor));
  }
  std::ranges::sort(roots);
}

void Matcher::append_identity(const Binding& binding) {
  for (const Register reg : search_.identity) key_.push_back(std::min(binding[reg], Binding::kUnset));
  for (const Register reg : search_.identity_lists) {
    key_.append_range(binding.list(reg));
    key_.push_back(Binding::kUnset);
  }
}

Flow Matcher::found(Machine& machine) {
  if (&machine == in_order_.get()) return found_again(machine);
  const Program& program = machine.program();
  const Flow next = program.cuts ? Flow::kNextRow : Flow::kMore;
  if (program.repeats_rows) {
    sort_roots(machine.binding(), roots_);
    key_.clear();
    for (const VertexId root : roots_) key_.push_back(index_of(root));
    append_identity(machine.binding());
    if (!seen_.insert(key_).second) return next;
  }
  const bool wanted = program.reordered && reads_bindings_ ? replay(machine) : deliver(machine);
  return wanted ? next : Flow::kStop;
}

// Finds the same row again in written order, so that the plan does not show in what the variables hold.
bool Matcher::replay(Machine& machine) {
  if (!in_order_)
    in_order_ = std::make_unique<Machine>(search_, search_.in_order, evaluator_, static_cast<Listener&>(*this),
                                          Machine::Settings());
  const Binding& row = machine.binding();
  Binding& again = in_order_->binding();
  sort_roots(row, roots_);
  in_order_->prepare(*open_);
  in_order_->replay(roots_);
  for (const Register reg : search_.identity) {
    if (row[reg] != Binding::kUnset) again.unify(reg, row[reg]);
  }
  for (const Register reg : search_.identity_lists) {
    if (row.has(reg)) again.unify_list(reg, row.list(reg));
  }
  wanted_ = true;
  in_order_->run();
  return wanted_;
}

Flow Matcher::found_again(Machine& machine) {
  sort_roots(machine.binding(), other_roots_);
  if (other_roots_ != roots_) return Flow::kMore;
  wanted_ = deliver(machine);
  return Flow::kStop;
}

bool Matcher::deliver(Machine& machine) {
  if (!search_.has_optional_roots) return take_(machine);
  std::vector<Level> levels;
  if (finds_shadows_) {
    note_shadows(machine.binding(), levels, false);
    return true;
  }
  for (const PatternTerm* root : search_.roots) levels.push_back(levels_of(root, machine.binding())[0]);
  set_key(machine.binding(), std::move(levels));
  return shadows_.contains(key_) || take_(machine);
}

// Goes through each way of leaving optional operators out, for the roots that `levels` does not have yet.
void Matcher::note_shadows(const Binding& binding, std::vector<Level>& levels, bool shorter) {
  watch::tick();
  if (levels.size() == search_.roots.size()) {
    set_key(binding, levels);
    if (shorter) shadows_.insert(key_);
    return;
  }
  for (const Level& level : levels_of(search_.roots[levels.size()], binding)) {
    levels.push_back(level);
    note_shadows(binding, levels, std::exchange(shorter, true));
    levels.pop_back();
  }
}

void Matcher::set_key(const Binding& binding, std::vector<Level> levels) {
  std::ranges::sort(levels);
  key_.clear();
  for (const auto& [root, level] : levels) key_.insert(key_.end(), {root, level});
  append_identity(binding);
}

}  // namespace onnxql

#include "engine/match/machine.h"

#include <algorithm>

#include "engine/match/routes.h"
#include "storage/attribute.h"

namespace onnxql {
namespace {

using Code = Instruction::Code;
using Flow = Machine::Flow;
using Kind = PatternTerm::Kind;

constexpr int kFirstOpsetWithoutBroadcast = 7;

}  // namespace

Machine::Machine(const Search& search, const Program& program, Evaluator& evaluator, Listener& listener,
                 Settings settings)
    : search_(search),
      program_(program),
      evaluator_(evaluator),
      listener_(listener),
      settings_(settings),
      binding_(search, program.instructions.size()),
      memos_(program.instructions.size()) {
  for (const PatternVariable& variable : search.pattern.variables) {
    if (variable.given) given_.push_back(&variable);
  }
}

bool Machine::prepare(const NumberedModel& open) {
  if (serial_ != open.serial) {
    topology_ = &open.model->topology();
    serial_ = open.serial;
    may_broadcast_ = open.model->opset(GraphId::kMain, "") < kFirstOpsetWithoutBroadcast;
  }
  open_ = &open;
  ++searches_;
  binding_.undo({});
  return std::ranges::all_of(given_, [&](const PatternVariable* variable) {
    return binding_.give(*variable, evaluator_[variable->slot], open);
  });
}

Flow Machine::run(std::uint32_t pc) {
  const Instruction* code = program_.instructions.data();
  for (bool passed = true;; ++pc) {
    const Instruction& in = code[pc];
    switch (in.code) {
      case Code::kCandidates:
        return candidates(pc);
      case Code::kPick:
        if (!pick_only_choice(in)) return pick(pc);
        break;
      case Code::kBranch:
        return branch(pc);
      case Code::kExpand:
        return expand(pc);
      case Code::kEnds:
        return ends(pc);
      case Code::kReach:
        return reach(pc);
      case Code::kPaths:
        return paths(pc);
      case Code::kYield:
        return yield();
      case Code::kPlace:
        passed = place(in);
        break;
      case Code::kOperand:
        passed = operand(in);
        break;
      case Code::kRest:
        passed = rest(in);
        break;
      case Code::kOutputs:
        passed = outputs(in);
        break;
      case Code::kConstant:
        passed = constant(in);
        break;
      case Code::kCheck:
        passed = check(in);
        break;
      case Code::kApart:
        passed = apart();
        break;
      case Code::kClosed:
        passed = !leak();
        break;
      case Code::kProducer:
      case Code::kFirst:
      case Code::kCopy:
        passed = transfer(in);
        break;
      case Code::kMark:
        binding_.unify(in.to, 1);
        break;
      case Code::kJump:
        pc = in.jump - 1;
        break;
      case Code::kSkipNull:
        pc = binding_.has(in.from) ? pc : in.jump - 1;
        break;
    }
    if (!passed) return failed(pc);
  }
}

Flow Machine::yield() {
  if (binding_.has(search_.fault) && !settings_.tolerant) std::rethrow_exception(fault_);
  return listener_.found(*this);
}

bool Machine::go_on(std::uint32_t pc, Binding::Mark mark, bool bound) {
  steps_.add();
  const bool wanted = !bound || run(pc + 1) != Flow::kStop;
  binding_.undo(mark);
  return wanted;
}

// For WHY, having nothing to choose from is a miss like any other.
Flow Machine::exhausted(std::uint32_t pc, bool wanted) {
  return !wanted || (pc > 0 && failed(pc) == Flow::kStop) ? Flow::kStop : Flow::kMore;
}

std::span<const VertexId> Machine::ends_of_route(std::uint32_t pc) {
  const Instruction& in = program_.instructions[pc];
  if (replayed_ && in.root) return *replayed_;
  Memo& memo = memos_[pc];
  const auto value = [&](Register reg) { return binding_[reg]; };
  if (memo.serial == serial_ && std::ranges::equal(in.route_reads, memo.key, {}, value)) return memo.candidates;
  memo.serial = 0;
  memo.key.resize(in.route_reads.size());
  std::ranges::transform(in.route_reads, memo.key.begin(), value);
  memo.candidates = RouteFollower(*topology_, &binding_, settings_.resident).ends(in.route, memo.buffer);
  memo.serial = serial_;
  return memo.candidates;
}

Flow Machine::candidates(std::uint32_t pc) {
  const Instruction& in = program_.instructions[pc];
  const Binding::Mark mark = binding_.mark();
  if (binding_[in.to] != Binding::kUnset) return go_on(pc, mark, true) ? Flow::kMore : Flow::kStop;
  std::span<const VertexId> ends = ends_of_route(pc);
  if (in.after != kNoRegister && binding_.has(in.after) && !settings_.tolerant)
    ends = {std::ranges::lower_bound(ends, binding_.vertex(in.after)), ends.end()};
  // Candidates lie far apart in memory, so their vertices, and then their inputs, are fetched ahead.
  constexpr std::size_t kAhead = 3;
  for (std::size_t i = 0; i < ends.size(); ++i) {
    if (i + (2 * kAhead) < ends.size()) __builtin_prefetch(&(*topology_)[ends[i + (2 * kAhead)]]);
    if (i + kAhead < ends.size()) __builtin_prefetch(topology_->inputs(ends[i + kAhead]).data());
    if (!go_on(pc, mark, binding_.unify(in.to, index_of(ends[i])))) return Flow::kStop;
  }
  return exhausted(pc, true);
}

bool Machine::is_taken(VertexId v, Register place) const {
  return std::ranges::any_of(binding_.claims(), [&](const Binding::Claim& claim) {
    return claim.vertex == v && claim.place != place && !claim.is_edge() &&
           !std::ranges::contains(search_.may_coincide, std::pair<Register, Register>(std::minmax(claim.place, place)));
  });
}

[[gnu::always_inline]] inline bool Machine::place(const Instruction& in) {
  if (!binding_.has(in.from)) return false;
  const VertexId v = binding_.vertex(in.from);
  const Vertex& vertex = (*topology_)[v];
  if (!in.test->holds(vertex.op, vertex.roles)) return false;
  if (in.least > 0 || in.most != kUnlimited) {
    const std::uint32_t arity = topology_->input_arity(v);
    if (arity < in.least || arity > in.most) return false;
  }
  if (is_computed(vertex)) {
    if (in.local && !binding_.unify(search_.graph, index_of(vertex.graph))) return false;
    if (in.has_rivals && is_taken(v, in.to)) return false;
  }
  if (in.to != in.from && !binding_.unify(in.to, index_of(v))) return false;
  if (in.claims) binding_.claim({v, in.to, 0});
  return true;
}

[[gnu::always_inline]] inline bool Machine::commutes(const Instruction& in) {
  if (in.order != OperandOrder::kByOperator) return in.order == OperandOrder::kUnordered;
  const VertexId v = binding_.vertex(in.from);
  const OpId op = (*topology_)[v].op;
  if (std::exchange(last_op_, op) != op) last_op_commutes_ = op_type(op).commutative;
  if (!last_op_commutes_ || !may_broadcast_) return last_op_commutes_;
  const auto broadcast = find_attribute(open_->model->attribute_records(v), "broadcast");
  return !broadcast || equals(broadcast->value(*open_->model), Value::integer(0)) == true;
}

[[gnu::always_inline]] inline bool Machine::is_picked(const Instruction& in, std::uint32_t slot) const {
  for (std::uint32_t earlier = 0; earlier < in.number; ++earlier) {
    if (binding_[in.picks + earlier] == slot) return true;
  }
  return false;
}

std::uint32_t Machine::written_slot(const Instruction& in) const {
  return in.from_end ? std::max(topology_->input_arity(binding_.vertex(in.from)), in.least) - in.index : in.index;
}

// Most picks leave no choice, and so need no point to come back to.
[[gnu::always_inline]] inline bool Machine::pick_only_choice(const Instruction& in) {
  if (!binding_.has(in.from)) return false;
  const auto inputs = topology_->inputs(binding_.vertex(in.from));
  std::uint32_t only = Binding::kNull;
  if (!commutes(in)) {
    only = written_slot(in);
  } else if (inputs.size() == 2 && !settings_.tolerant && !may_be_null(*in.term) && in.after == kNoRegister) {
    const auto may_take = [&](std::uint32_t slot) {
      if (inputs[slot] == TensorId::kNone || is_picked(in, slot) || slot + in.most > 1) return false;
      const Vertex& producer = (*topology_)[VertexId{index_of(inputs[slot])}];
      return !in.term->is_place() || in.term->when_taken != kNoRegister ||
             in.term->test.holds(producer.op, producer.roles);
    };
    const bool first = may_take(0);
    const bool second = may_take(1);
    if (first && second) return false;
    only = first ? 0 : second ? 1 : Binding::kNull;
  } else {
    return false;
  }
  binding_.overwrite(in.picks + in.number, only);
  return true;
}

// Among many inputs, this saves trying every order of the earlier operands before a later one turns out to fit none.
bool Machine::has_input_for_each_operand(std::uint32_t pc) const {
  const Register call = program_.instructions[pc].from;
  while (program_.instructions[pc].code != Code::kPlace || program_.instructions[pc].to != call) --pc;
  return std::ranges::all_of(program_.instructions[pc].term->operands, [&](const PatternTerm& operand) {
    if (!operand.is_place() || may_be_null(operand) || operand.when_taken != kNoRegister) return true;
    return std::ranges::any_of(topology_->inputs(binding_.vertex(call)), [&](TensorId t) {
      return t != TensorId::kNone &&
             operand.test.holds((*topology_)[VertexId{index_of(t)}].op, (*topology_)[VertexId{index_of(t)}].roles);
    });
  });
}

// Among very many inputs, those that what is bound leads to, ascending. Nothing if it is quicker to try them all.
std::optional<std::vector<std::uint32_t>> Machine::slots_by_route(std::uint32_t pc) {
  const Instruction& in = program_.instructions[pc];
  if (!in.route.bound || in.from_end || settings_.tolerant) return std::nullopt;
  const VertexId call = binding_.vertex(in.from);
  const std::span<const VertexId> tensors = ends_of_route(pc);
  if (tensors.size() >= topology_->inputs(call).size()) return std::nullopt;
  std::vector<std::uint32_t> slots;
  for (const VertexId t : tensors) {
    for (const Use& use : std::ranges::equal_range(topology_->uses(TensorId{index_of(t)}), call, {}, &Use::reader))
      slots.push_back(use.slot);
  }
  std::ranges::sort(slots);
  return slots;
}

Flow Machine::pick(std::uint32_t pc) {
  // Equal inputs give equal matches. Looking for them pays only among a few, and a route only among many.
  constexpr std::uint32_t kFewInputs = 32;
  const Instruction& in = program_.instructions[pc];
  if (!binding_.has(in.from)) return failed(pc);
  const Binding::Mark mark = binding_.mark();
  const auto attempt = [&](std::uint32_t slot) {
    binding_.overwrite(in.picks + in.number, slot);
    const Flow flow = run(pc + 1);
    binding_.undo(mark);
    return flow;
  };
  const auto inputs = topology_->inputs(binding_.vertex(in.from));
  const auto count = static_cast<std::uint32_t>(inputs.size());
  const std::uint32_t first = in.after == kNoRegister ? 0 : binding_[in.after] + 1;
  if (in.number == 0 && in.least > 1 && count > 3 && !settings_.tolerant && !has_input_for_each_operand(pc))
    return Flow::kMore;
  if (const auto slots = count > kFewInputs ? slots_by_route(pc) : std::nullopt) {
    steps_.add(slots->size());
    for (const std::uint32_t slot : *slots) {
      if (slot < first || is_picked(in, slot)) continue;
      if (const Flow flow = attempt(slot); flow != Flow::kMore) return flow;
    }
    return Flow::kMore;
  }
  steps_.add(count);
  for (std::uint32_t turn = first; in.term->kind != Kind::kAbsent && turn + in.most < count; ++turn) {
    // What is written after `...` starts where it is written.
    const std::uint32_t slot = in.from_end && in.most == 0 && first == 0 ? (turn + written_slot(in)) % count : turn;
    bool passed_over = inputs[slot] == TensorId::kNone || is_picked(in, slot);
    for (std::uint32_t earlier = first; !passed_over && !in.from_end && count <= kFewInputs && earlier < slot;
         ++earlier) {
      passed_over = inputs[earlier] == inputs[slot] && !is_picked(in, earlier);
    }
    if (passed_over) continue;
    if (const Flow flow = attempt(slot); flow != Flow::kMore) return flow;
  }
  return may_be_null(*in.term) ? attempt(Binding::kNull) : Flow::kMore;
}

[[gnu::always_inline]] inline bool Machine::operand(const Instruction& in) {
  if (!binding_.has(in.from)) return false;
  const TensorId t = topology_->input(binding_.vertex(in.from), slot_of(in));
  if (t == TensorId::kNone ? !may_be_null(*in.term) : in.term->kind == Kind::kAbsent) return false;
  return binding_.unify(in.to, index_of(t));
}

bool Machine::rest(const Instruction& in) {
  if (!binding_.has(in.from)) return false;
  const VertexId v = binding_.vertex(in.from);
  const auto inputs = topology_->inputs(v).first(topology_->input_arity(v));
  items_.clear();
  for (std::uint32_t slot = 0; slot < inputs.size(); ++slot) {
    if (!is_picked(in, slot)) items_.push_back(index_of(inputs[slot]));
  }
  if (in.to != kNoRegister) return binding_.unify_list(in.to, items_);
  return std::ranges::all_of(items_, [](std::uint32_t t) { return t == Binding::kNull; });
}

bool Machine::outputs(const Instruction& in) {
  if (!binding_.has(in.from)) return false;
  const VertexId v = binding_.vertex(in.from);
  const std::vector<PatternTerm>& wanted = in.term->outputs;
  const std::size_t arity = topology_->output_arity(v);
  const bool open = std::ranges::contains(wanted, Kind::kRest, &PatternTerm::kind);
  if (!open && arity > wanted.size()) return false;
  std::uint32_t port = 0;
  for (const PatternTerm& output : wanted) {
    if (output.kind == Kind::kRest) {
      items_.clear();
      while (items_.size() + wanted.size() <= arity) items_.push_back(index_of(topology_->output(v, port++)));
      if (output.tensor != kNoRegister && !binding_.unify_list(output.tensor, items_)) return false;
      continue;
    }
    const TensorId t = topology_->output(v, port);
    if (port++ >= arity && !may_be_null(output)) return false;
    if ((output.kind == Kind::kAbsent && t != TensorId::kNone) || !binding_.unify(output.tensor, index_of(t)))
      return false;
  }
  return true;
}

bool Machine::transfer(const Instruction& in) {
  if (!binding_.has(in.from)) return false;
  std::uint32_t value = binding_[in.from];
  if (in.code == Code::kFirst) {
    const auto list = binding_.list(in.from);
    const auto first = std::ranges::find_if(list, [](std::uint32_t t) { return t != Binding::kNull; });
    if (first == list.end()) return false;
    value = *first;
  }
  return binding_.unify(in.to, in.code == Code::kCopy ? value : index_of(topology_->producer(TensorId{value})));
}

Flow Machine::branch(std::uint32_t pc) {
  steps_.add();
  const Binding::Mark mark = binding_.mark();
  const Flow flow = run(pc + 1);
  binding_.undo(mark);
  return flow == Flow::kMore ? run(program_.instructions[pc].jump) : flow;
}

}  // namespace onnxql

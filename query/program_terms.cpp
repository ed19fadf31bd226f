// The instructions for a term, from its tensor down to its operands.

#include <algorithm>
#include <utility>

#include "query/program_builder.h"
#include "query/route_planner.h"

namespace onnxql {
namespace {

using Code = Instruction::Code;
using Kind = PatternTerm::Kind;

// Whether knowing this output's register tells which operator the call is.
bool leads_to_call(const PatternTerm& call, const PatternTerm& output) {
  return output.kind == Kind::kRest ? call.outputs.size() == 1 : !may_be_null(output);
}

}  // namespace

template <class Body>
std::vector<bool> ProgramBuilder::in_scope(Register guard, const Body& body) {
  std::vector<bool> before = known_;
  const Register outer = std::exchange(scope_, guard);
  emit({.code = Code::kMark, .to = guard});
  sets(guard);
  body();
  add_parts();
  scope_ = outer;
  return std::exchange(known_, std::move(before));
}

bool ProgramBuilder::anchored(const PatternTerm& term) const {
  if (known(term.tensor)) return true;
  if (term.when_taken != kNoRegister || term.when_present != kNoRegister) return false;
  if (is_alias(term)) return anchored(term.operands[0]);
  return known(term.vertex) || std::ranges::any_of(term.outputs, [&](const PatternTerm& output) {
           return known(output.tensor) && leads_to_call(term, output);
         });
}

// Sets the tensor of a term that is `anchored`.
void ProgramBuilder::anchor(const PatternTerm& term) {
  if (known(term.tensor)) return;
  Instruction step{.code = Code::kCopy, .from = term.vertex, .to = term.tensor, .term = &term};
  if (is_alias(term)) {
    anchor(term.operands[0]);
    step.from = term.operands[0].tensor;
  } else if (!known(term.vertex)) {
    const PatternTerm& output = *std::ranges::find_if(
        term.outputs, [&](const PatternTerm& each) { return known(each.tensor) && leads_to_call(term, each); });
    step.code = output.kind == Kind::kRest ? Code::kFirst : Code::kProducer;
    step.from = output.tensor;
  }
  emit(std::move(step));
  known_[term.tensor] = true;
}

void ProgramBuilder::add_top(std::uint32_t index, std::uint32_t first) {
  const TopTerm& top = pattern_.terms[index];
  term_done_[index] = true;
  program_.term_order.push_back(index);
  const bool sure = known(top.term.tensor);
  const std::vector<bool> before = sure ? std::vector<bool>() : known_;
  if (top.argument) emit({.code = Code::kSkipNull, .from = top.term.tensor});
  // Conditions wait, as they must hold even where this is skipped.
  const Style style = std::exchange(style_, sure ? style_ : Style::kWhy);
  add_term(top.term, kNoRegister);
  style_ = style;
  if (!sure) known_ = before;
  close(first);
}

void ProgramBuilder::add_term(const PatternTerm& term, Register call) {
  sets(term.tensor);
  if (term.when_present == kNoRegister) {
    add_present(term, call);
    return;
  }
  const std::uint32_t skip = emit({.code = Code::kSkipNull, .from = term.tensor});
  in_scope(term.when_present, [&] { add_present(term, call); });
  close(skip);
}

void ProgramBuilder::add_present(const PatternTerm& term, Register call) {
  const auto first = static_cast<std::uint32_t>(program_.instructions.size());
  if (term.kind == Kind::kConstant) {
    emit({.code = Code::kConstant, .from = term.tensor, .to = call, .term = &term});
  } else if (term.kind == Kind::kEither) {
    add_alternatives(term, call);
  } else if (term.when_taken != kNoRegister) {
    add_optional(term);
  } else if (term.is_place()) {
    add_call(term);
  }
  close(first);
}

void ProgramBuilder::add_alternatives(const PatternTerm& term, Register call) {
  const auto add = [&](const PatternTerm& alternative) {
    const std::uint32_t first =
        emit({.code = Code::kCopy, .from = term.tensor, .to = alternative.tensor, .term = &alternative});
    add_term(alternative, call);
    close(first);
  };
  if (is_alias(term) && !facts_.guards_parts(term.operands[0].when_chosen)) {
    emit({.code = Code::kMark, .to = term.operands[0].when_chosen});
    sets(term.operands[0].when_chosen);
    add(term.operands[0]);
    return;
  }
  note_choice();
  std::vector<bool> common(known_.size(), true);
  std::vector<std::uint32_t> exits;
  for (const PatternTerm& alternative : term.operands) {
    const bool last = &alternative == &term.operands.back();
    const std::uint32_t branch = last ? 0 : emit({.code = Code::kBranch});
    const std::vector<bool> known = in_scope(alternative.when_chosen, [&] { add(alternative); });
    for (std::size_t reg = 0; reg < common.size(); ++reg) common[reg] = common[reg] && known[reg];
    if (last) break;
    exits.push_back(emit({.code = Code::kJump}));
    close(branch);
  }
  for (const std::uint32_t exit : exits)
    program_.instructions[exit].jump = static_cast<std::uint32_t>(program_.instructions.size());
  known_ = std::move(common);
}

// Both ways end at the first operand, so that its code stands once.
void ProgramBuilder::add_optional(const PatternTerm& term) {
  note_choice();
  const PatternTerm& first = term.operands[0];
  const std::uint32_t branch = emit({.code = Code::kBranch});
  in_scope(term.when_taken, [&] { add_call(term); });
  close(branch + 1);
  const std::uint32_t exit = emit({.code = Code::kJump});
  close(branch);
  emit({.code = Code::kCopy, .from = term.tensor, .to = first.tensor, .term = &first});
  program_.instructions[exit].jump = static_cast<std::uint32_t>(program_.instructions.size());
  add_term(first, term.vertex);
}

void ProgramBuilder::add_place(Instruction place) {
  place.code = Code::kPlace;
  place.has_rivals =
      place.claims && std::ranges::any_of(placed_, [&](const VertexTest* other) { return other->rivals(*place.test); });
  if (place.claims) placed_.push_back(place.test);
  emit(std::move(place));
}

void ProgramBuilder::add_call(const PatternTerm& term) {
  Instruction place{.local = true, .from = term.tensor, .to = term.vertex, .test = &term.test, .term = &term};
  if (term.kind == Kind::kCall) {
    place.least = static_cast<std::uint32_t>(std::ranges::count_if(term.operands, [](const PatternTerm& operand) {
      return operand.kind != Kind::kRest && !may_be_null(operand);
    }));
    if (!std::ranges::contains(term.operands, Kind::kRest, &PatternTerm::kind))
      place.most = static_cast<std::uint32_t>(term.operands.size());
  }
  add_place(std::move(place));
  if (term.vertex != term.tensor) sets(term.vertex);
  if (term.lists_outputs) close(emit({.code = Code::kOutputs, .from = term.vertex, .term = &term}));
  for (const PatternTerm& output : term.outputs) for_each_own_register(output, [&](Register reg) { sets(reg); });
  add_operands(term);
}

void ProgramBuilder::add_operands(const PatternTerm& term) {
  const std::vector<PatternTerm>& operands = term.operands;
  const auto rest = std::ranges::find(operands, Kind::kRest, &PatternTerm::kind);
  const bool has_rest = rest != operands.end();
  const bool lists_rest = has_rest && rest->tensor != kNoRegister;
  const bool commutes = may_commute(term) && (operands.size() > 1 || has_rest);
  Instruction step{.order = commutes ? term.order : OperandOrder::kOrdered,
                   .from = term.vertex,
                   .least = static_cast<std::uint32_t>(operands.size() - (has_rest ? 1 : 0))};
  if (commutes || lists_rest) step.picks = std::exchange(next_register_, next_register_ + step.least);
  std::vector<const PatternTerm*> picked;
  for (auto operand = operands.begin(); operand != operands.end(); ++operand) {
    if (operand == rest) continue;
    step.from_end = operand > rest;
    step.index = static_cast<std::uint32_t>(step.from_end ? operands.end() - operand : operand - operands.begin());
    step.term = &*operand;
    if (commutes) note_choice();
    const auto first = static_cast<std::uint32_t>(program_.instructions.size());
    if (step.picks != kNoRegister) {
      const auto is_twin = [&](const PatternTerm& other) {
        return !may_be_null(other) && facts_.interchangeable(other, *operand);
      };
      Instruction pick = step;
      pick.code = Code::kPick;
      pick.most = static_cast<std::uint32_t>(std::count_if(operand + 1, operands.end(), is_twin));
      for (std::uint32_t earlier = 0; earlier < picked.size(); ++earlier) {
        if (is_twin(*picked[earlier])) pick.after = step.picks + earlier;
      }
      if (commutes && has_rest) pick.route = RoutePlanner(pattern_, facts_, known_).to_operand(*operand);
      picked.push_back(&*operand);
      emit(std::move(pick));
    }
    Instruction read = step;
    read.code = Code::kOperand;
    read.to = operand->tensor;
    emit(std::move(read));
    ++step.number;
    if (term.when_taken == kNoRegister || operand != operands.begin()) add_term(*operand, term.vertex);
    close(first);
  }
  if (lists_rest || (commutes && !has_rest && std::ranges::any_of(operands, may_be_null))) {
    step.code = Code::kRest;
    step.to = lists_rest ? rest->tensor : kNoRegister;
    step.term = lists_rest ? &*rest : &term;
    close(emit(std::move(step)));
    if (lists_rest) sets(rest->tensor);
  }
}

}  // namespace onnxql

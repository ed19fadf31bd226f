#include "engine/match/miss_wording.h"

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "storage/inference.h"
#include "storage/tensor.h"

namespace onnxql {
namespace {

using Code = Instruction::Code;

constexpr std::size_t kLongestValue = 80;
constexpr std::uint64_t kMostElementsShown = 16;

std::string wanted(std::string_view what, std::string_view found) { return concat("wanted ", what, ", found ", found); }

std::string with_alternatives(const Pattern& pattern, const PatternTerm* term, std::string own) {
  for (const TopTerm& top : pattern.terms) {
    for_each_term(top.term, [&](const PatternTerm& outer) {
      const auto is_term = [&](const PatternTerm& operand) { return &operand == term; };
      if (outer.kind == PatternTerm::Kind::kEither && std::ranges::any_of(outer.operands, is_term))
        own = head_text(outer);
    });
  }
  return own;
}

// The properties and functions of variables that a compound condition reads.
void add_readings(const Expression& part, std::vector<const Expression*>& readings) {
  using Form = Expression::Kind;
  if (part.kind == Form::kProperty || part.kind == Form::kIndex || part.kind == Form::kFunction) {
    readings.push_back(&part);
  } else if (part.kind >= Form::kUnary && part.kind <= Form::kLogic) {
    for (const Expression& arg : part.args) add_readings(arg, readings);
  }
}

std::string value_text(const Expression& expression, Evaluator& evaluator) {
  std::string text = to_text(evaluator.describe(evaluator.evaluate(expression)));
  return text.size() > kLongestValue ? text.substr(0, kLongestValue) + "..." : text;
}

}  // namespace

std::string head_text(const PatternTerm& term) {
  if (term.is_place()) return term.test.label().text();
  if (term.kind != PatternTerm::Kind::kEither) return excerpt(term.span);
  std::vector<std::string> alternatives;
  for (const PatternTerm& alternative : term.operands) alternatives.push_back(head_text(alternative));
  return join(alternatives, " or ");
}

std::string failure_text(const Expression& test, std::string_view what, Evaluator& evaluator) {
  using Form = Expression::Kind;
  const bool compares = test.kind == Form::kBinary || test.kind == Form::kChain ||
                        (test.kind == Form::kFunction && test.function == Builtin::kNear) ||
                        (test.kind == Form::kUnary && test.op != Operator::kNot);
  try {
    std::vector<std::string> values;
    for (const Expression& side : test.args) {
      if (compares && side.contains([](const Expression& part) { return part.kind == Form::kSlot || part.subquery; }))
        values.push_back(value_text(side, evaluator));
    }
    std::vector<const Expression*> readings;
    if (!compares) add_readings(test, readings);
    for (const Expression* reading : readings) {
      std::string text = concat(excerpt(reading->span), " = ", value_text(*reading, evaluator));
      if (!std::ranges::contains(values, text)) values.push_back(std::move(text));
    }
    return wanted(what, values.empty() ? value_text(test, evaluator) : join(values, " and "));
  } catch (const Error& error) {
    if (error.stage == Error::Stage::kStopped) throw;
    return concat("wanted ", what, ", but: ", error.message);
  }
}

VertexId MissWording::vertex_at(Register reg) const {
  return reg != kNoRegister && binding_.has(reg) ? topology_.producer(TensorId{binding_[reg]}) : VertexId::kNone;
}

// The step that led to what the instruction looks at: a read of an operand, or an arrow.
const Instruction* MissWording::way_to(std::uint32_t pc) const {
  Register reg = code_[pc].from;
  while (pc-- > 0) {
    const Instruction& earlier = code_[pc];
    if (earlier.to != reg || earlier.from == kNoRegister || !binding_.has(earlier.from)) continue;
    if (earlier.code == Code::kCopy) reg = earlier.from;
    if (earlier.code == Code::kOperand || earlier.code == Code::kExpand || earlier.code == Code::kReach)
      return &earlier;
  }
  return nullptr;
}

bool MissWording::has_wanted_type(std::uint32_t pc) const {
  const Instruction& in = code_[pc];
  if (in.code != Code::kPlace || !binding_.has(in.from)) return false;
  const Vertex& vertex = topology_[binding_.vertex(in.from)];
  return in.test->holds(vertex.op, vertex.roles);
}

VertexId MissWording::culprit(std::uint32_t pc) const {
  const Instruction& in = code_[pc];
  VertexId found = vertex_at(in.from);
  if (in.code == Code::kCheck) {
    const PatternCondition& condition = search_.pattern.conditions[in.index];
    found = vertex_at(condition.subject);
    for (const std::uint32_t index : condition.variables) {
      const PatternVariable& variable = search_.pattern.variables[index];
      if (found == VertexId::kNone && variable.kind <= PatternVariable::Kind::kTensor) found = vertex_at(variable.reg);
    }
    // A constant or an outside tensor is the fault of the operator that reads it.
    if (found != VertexId::kNone && !search_.roots.empty() &&
        (!binding_.has_claimed(found) || topology_[found].is(role::kConst))) {
      const auto reads_it = [&](const Binding::Claim& claim) {
        return std::ranges::contains(topology_.inputs(claim.vertex), TensorId{index_of(found)});
      };
      if (const auto reader = std::ranges::find_if(binding_.claims(), reads_it); reader != binding_.claims().end())
        found = reader->vertex;
    }
  } else if (in.code == Code::kClosed) {
    if (const auto leak = machine_.leak()) found = source_of(topology_, *leak);
  } else if (in.code == Code::kConstant || in.code == Code::kCopy ||
             (in.code == Code::kPlace && !has_wanted_type(pc))) {
    if (const Instruction* way = way_to(pc)) found = vertex_at(way->from);
  }
  return found == VertexId::kNone ? first_root() : found;
}

std::string MissWording::position(const Instruction* way) const {
  if (way == nullptr) return "";
  if (way->code == Code::kOperand) return concat(" as input ", machine_.slot_of(*way));
  if (way->arrow->direction == Direction::kEither) return " beside it";
  return goes_downstream(*way) ? " after it" : " before it";
}

std::string MissWording::found_text(Register reg) const {
  if (!binding_.has(reg)) return "nothing";
  const Vertex& vertex = topology_[vertex_at(reg)];
  if (vertex.is(role::kInput) && vertex.is(role::kInitializer)) return "an initializer that the caller can override";
  if (!vertex.is(role::kOp))
    return std::string(role::label(std::min(std::countr_zero(vertex.roles), role::kLabelCount - 1)));
  const std::uint32_t port = topology_.port(TensorId{binding_[reg]});
  return concat(port == 0 ? "" : concat("output ", port, " of "), op_type(vertex.op).qualified());
}

std::string MissWording::place_reason(std::uint32_t pc) const {
  const Instruction& in = code_[pc];
  const std::string label = in.test->label().text();
  if (!has_wanted_type(pc))
    return wanted(with_alternatives(search_.pattern, in.term, label) + position(way_to(pc)), found_text(in.from));
  const VertexId v = binding_.vertex(in.from);
  const std::uint32_t arity = topology_.input_arity(v);
  if (arity < in.least)
    return wanted(concat(in.least == in.most ? "" : "at least ", counted(in.least, "input")), concat(arity));
  if (arity > in.most)
    return wanted(concat(in.least == in.most ? "" : "at most ", counted(in.most, "input")),
                  concat(arity, " (... allows more)"));
  if (in.local && binding_.has(search_.graph) && binding_[search_.graph] != index_of(topology_[v].graph)) {
    return wanted(concat(label, " in the same graph as the rest"), "it in another");
  }
  return binding_.has_claimed(v) ? wanted(concat("another ", label), "one that the pattern has matched already")
                                 : wanted(concat("the same ", label, " as elsewhere"), "another");
}

std::string MissWording::operand_reason(const Instruction& in) const {
  if (!binding_.has(in.from)) return wanted(head_text(*in.term), "nothing");
  const bool omitted = topology_.input(binding_.vertex(in.from), machine_.slot_of(in)) == TensorId::kNone;
  if (in.term->kind == PatternTerm::Kind::kAbsent) return wanted("nothing" + position(&in), "a tensor");
  return wanted(excerpt(in.term->span) + position(&in), omitted ? "nothing" : "another tensor");
}

std::string MissWording::constant_reason(std::uint32_t pc) const {
  const Instruction& in = code_[pc];
  const std::string what = to_text(in.term->value) + position(way_to(pc));
  const TensorId t{binding_.has(in.from) ? binding_[in.from] : Binding::kNull};
  const auto stored = StoredTensor::of_constant(model_, t);
  if (!stored) return wanted(what, found_text(in.from) + ", which is no constant");
  if (stored->elements() > kMostElementsShown) return wanted(what, "a constant " + type_of(model_, t).text());
  const bool only_rank = stored->elements() == 1 && equals(stored->flat()[0], in.term->value) == true;
  return wanted(what, to_text(stored->value()) + (only_rank ? ", whose rank no other operand is known to have" : ""));
}

std::string MissWording::condition_reason(const PatternCondition& condition) const {
  const Expression& test = condition.expression;
  const bool from_map = condition.subject != kNoRegister && test.kind == Expression::Kind::kBinary;
  machine_.publish(condition.variables);
  return failure_text(
      test, from_map ? concat(test.args[0].name, " = ", excerpt(test.args[1].span)) : excerpt(test.span), evaluator_);
}

std::string MissWording::reason(std::uint32_t pc) const {
  const Instruction& in = code_[pc];
  switch (in.code) {
    case Code::kPlace:
      return place_reason(pc);
    case Code::kOperand:
      return operand_reason(in);
    case Code::kConstant:
      return constant_reason(pc);
    case Code::kCheck:
      return condition_reason(search_.pattern.conditions[in.index]);
    case Code::kCopy:
      if (in.node != nullptr) return wanted(excerpt(in.node->span), "that its operator was left out");
      return wanted(excerpt(in.term->span) + position(way_to(pc)), "another tensor");
    case Code::kRest:
      return wanted(excerpt(in.term->span), "other inputs");
    case Code::kApart:
      return wanted("paths that share no operator or edge", "one that does");
    case Code::kOutputs: {
      std::vector<std::string> outputs;
      for (const PatternTerm& output : in.term->outputs) outputs.push_back(excerpt(output.span));
      return wanted(concat("the outputs [", join(outputs, ", "), ']'),
                    counted(topology_.output_arity(binding_.vertex(in.from)), "output"));
    }
    case Code::kClosed: {
      const Vertex& reader = topology_[machine_.leak().value_or(Use()).reader];
      return wanted("no reader outside the pattern",
                    reader.is(role::kOp) ? op_type(reader.op).qualified() : "a graph output");
    }
    default:
      break;
  }
  if (in.arrow != nullptr) return wanted(far_node(search_.pattern, in).test.label().text() + position(&in), "none");
  return wanted(in.term != nullptr   ? excerpt(in.term->span)
                : in.node != nullptr ? excerpt(in.node->span)
                                     : "a tensor",
                "none");
}

}  // namespace onnxql

#include "engine/eval/evaluator.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/hash.h"
#include "base/text.h"
#include "base/watch.h"
#include "engine/eval/arithmetic.h"
#include "engine/eval/functions.h"
#include "engine/eval/terms.h"

namespace onnxql {
namespace {

using Kind = Value::Kind;
using Form = Expression::Kind;

thread_local Evaluator* calling_evaluator = nullptr;

Value value_of(std::optional<bool> truth) { return truth ? Value::boolean(*truth) : Value(); }

std::optional<bool> truth_of(const Value& value) {
  return value.is_null() ? std::nullopt : std::optional(value.as_bool());
}

std::optional<bool> ordered(Operator op, const Value& a, const Value& b) {
  const auto result = compare(a, b);
  if (!result) return std::nullopt;
  if (op == Operator::kLess) return std::is_lt(*result);
  if (op == Operator::kGreater) return std::is_gt(*result);
  return op == Operator::kLessOrEqual ? std::is_lteq(*result) : std::is_gteq(*result);
}

Value slice(const Value& list, const Value& from, const Value& to) {
  if (list.is_null() || from.is_null() || to.is_null()) return {};
  if (!list.is(Kind::kList)) fail_kind("a slice", "a list", list);
  const List& items = list.as_list();
  const auto position = [&](const Value& bound) {
    if (!bound.is(Kind::kInt)) fail_kind("a slice", "integers", bound);
    return std::clamp<std::int64_t>(bound.as_int() < 0 ? bound.as_int() + std::ssize(items) : bound.as_int(), 0,
                                    std::ssize(items));
  };
  const std::int64_t first = position(from);
  const std::int64_t last = std::max(first, position(to));
  watch::tick(last - first);
  return Value::list({items.begin() + first, items.begin() + last});
}

}  // namespace

void place_error(Error& error, const SourceSpan& span) {
  if (error.stage == Error::Stage::kRun && !error.span.script) error.span = span;
}

Value Evaluator::evaluate_compound(const Expression& expression) {
  try {
    return dispatch(expression);
  } catch (Error& error) {
    place_error(error, expression.span);
    throw;
  }
}

Value Evaluator::dispatch(const Expression& expression) {
  const std::vector<Expression>& args = expression.args;
  switch (expression.kind) {
    case Form::kProperty:
      return property(expression);
    case Form::kIndex:
      return item(evaluate(args[0]), evaluate(args[1]));
    case Form::kSlice:
      return slice(evaluate(args[0]), evaluate(args[1]), evaluate(args[2]));
    case Form::kList:
      return list(expression);
    case Form::kMap:
      return map(expression);
    case Form::kUnary:
      return unary(expression);
    case Form::kBinary: {
      const Value left = evaluate(args[0]);
      return binary(expression.op, left, evaluate(args[1]));
    }
    case Form::kChain:
      return value_of(chain(expression));
    case Form::kLogic:
      return value_of(logic(expression));
    case Form::kHasLabel:
      return has_label(expression);
    case Form::kFunction:
    case Form::kHostFunction:
      return call(expression);
    case Form::kCase:
      return choose(expression);
    case Form::kComprehension:
    case Form::kQuantifier:
    case Form::kReduce:
      return iterate(expression);
    case Form::kSubquery:
      return subquery(expression);
    case Form::kLet:
      return frame_[expression.slot] = evaluate(args[0]);
    case Form::kLast: {
      Value last;
      for (const Expression& arg : args) last = evaluate(arg);
      return last;
    }
    case Form::kBuild:
      return build_operator(expression, *this);
    case Form::kOutputs:
      return outputs_of(evaluate(args[0]), evaluate(args[1]));
    default:
      fail_run("only the inputs of an operator, lists and maps can be spread");
  }
}

std::optional<bool> Evaluator::truth(const Expression& condition) {
  const Value value = evaluate(condition);
  if (value.kind() > Kind::kBool)
    throw Error(Error::Stage::kRun, concat("expected a boolean, found ", kind_name(value)), condition.span);
  return truth_of(value);
}

Value Evaluator::property(const Expression& expression) {
  const Expression& of = expression.args[0];
  if (of.kind == Form::kSlot) return property(frame_[of.slot], expression.property, expression.name);
  if (of.kind != Form::kProperty || of.property != Property::kAttrs)
    return property(evaluate(of), expression.property, expression.name);
  // The other attributes may hold weights.
  const Value holder = evaluate(of.args[0]);
  if (holder.is(Kind::kVertex)) return written_attribute(model_of(holder), VertexId{holder.id()}, expression.name);
  return property(property(holder, of.property, of.name), expression.property, expression.name);
}

Value Evaluator::property(const Value& subject, Property property, std::string_view name) {
  if (subject.is_handle()) return property_of(open(subject.model()), subject, property, name);
  if (subject.is_null()) return {};
  if (!subject.is(Kind::kMap)) fail_run(kind_name(subject), " has no property ", in_quotes(name));
  if (const Value* found = subject.as_map().find(name)) return *found;
  return has_role(subject, Map::Role::kDefinition) ? this->property(result_of(subject), property, name) : Value();
}

Value Evaluator::item(const Value& subject, const Value& index) {
  if (subject.is_null() || index.is_null()) return {};
  if (subject.is(Kind::kList)) {
    if (!index.is(Kind::kInt)) fail_kind("a list's index", "an integer", index);
    const List& items = subject.as_list();
    const std::int64_t position = index.as_int() < 0 ? index.as_int() + std::ssize(items) : index.as_int();
    return position >= 0 && position < std::ssize(items) ? items[position] : Value();
  }
  if (!subject.is(Kind::kMap) && !subject.is_handle()) fail_kind("[]", "a list or a map", subject);
  if (!index.is(Kind::kString)) fail_kind("a map's key", "a string", index);
  return property(subject, property_named(index.as_string()).id, index.as_string());
}

Value Evaluator::list(const Expression& expression) {
  List items;
  items.reserve(expression.args.size());
  for (const Expression& arg : expression.args) {
    if (arg.kind != Form::kSpread) {
      items.push_back(evaluate(arg));
      continue;
    }
    const Value more = evaluate(arg.args[0]);
    if (more.is_null()) continue;
    if (!more.is(Kind::kList)) fail_kind("'...'", "a list", more);
    check_list_size(items.size() + more.as_list().size());
    items.insert(items.end(), more.as_list().begin(), more.as_list().end());
  }
  return Value::list(std::move(items));
}

Value Evaluator::map(const Expression& expression) {
  Map map;
  for (const Expression& arg : std::span(expression.args).subspan(expression.flag ? 1 : 0)) {
    Value value = evaluate(arg.args[0]);
    if (arg.kind == Form::kEntry) {
      if (!arg.flag || !value.is_null()) map.set(arg.name, std::move(value));
      continue;
    }
    if (value.is_handle()) value = properties_of(model_of(value), value);
    if (value.is_null()) continue;
    if (!value.is(Kind::kMap)) fail_kind("'...'", "a map", value);
    for (const auto& [key, item] : value.as_map().entries) map.set(key, item);
  }
  return expression.flag && evaluate(expression.args[0]).is_null() ? Value() : Value::map(std::move(map));
}

Value Evaluator::unary(const Expression& expression) {
  if (expression.op == Operator::kNot) return value_of(truth(expression.args[0]).transform(std::logical_not()));
  Value value = evaluate(expression.args[0]);
  if (expression.op == Operator::kNegate) return negated(value);
  if (expression.op != Operator::kPlus) return Value::boolean(value.is_null() == (expression.op == Operator::kIsNull));
  if (!value.is_null() && !value.is_number()) fail_kind("+", "a number", value);
  return value;
}

Value Evaluator::binary(Operator op, const Value& a, const Value& b) {
  using enum Operator;
  if (op <= kPower) return calculate(op, a, b);
  if (op == kEqual) return value_of(equals(a, b, this));
  if (op == kNotEqual) return value_of(equals(a, b, this).transform(std::logical_not()));
  if (op <= kGreaterOrEqual) return value_of(ordered(op, a, b));
  if (op == kIn) return value_of(contains(b, a));
  if (!a.is(Kind::kString) || !b.is(Kind::kString)) return {};
  const std::string& text = a.as_string();
  if (op == kStartsWith) return Value::boolean(text.starts_with(b.as_string()));
  if (op == kEndsWith) return Value::boolean(text.ends_with(b.as_string()));
  return Value::boolean(op == kContains ? text.contains(b.as_string()) : matches(text, b.as_string()));
}

std::optional<bool> Evaluator::contains(const Value& list, const Value& item) {
  if (list.is_null()) return std::nullopt;
  if (!list.is(Kind::kList)) fail_kind("IN", "a list", list);
  watch::tick(list.as_list().size());
  std::optional<bool> found = false;
  for (const Value& candidate : list.as_list()) {
    const auto same = equals(item, candidate, this);
    if (same == true) return true;
    if (!same) found = std::nullopt;
  }
  return found;
}

bool Evaluator::matches(const std::string& text, const std::string& pattern) {
  constexpr std::size_t kMostKept = 256;
  auto found = patterns_.find(pattern);
  if (found == patterns_.end()) {
    auto compiled = std::make_shared<const re2::RE2>(pattern, re2::RE2::Quiet);
    if (!compiled->ok()) fail_run("the regular expression is wrong: ", compiled->error());
    if (patterns_.size() == kMostKept) patterns_.clear();
    found = patterns_.emplace(pattern, std::move(compiled)).first;
  }
  return re2::RE2::FullMatch(text, *found->second);
}

std::optional<bool> Evaluator::chain(const Expression& expression) {
  std::optional<bool> all = true;
  Value left = evaluate(expression.args[0]);
  for (std::size_t i = 0; i < expression.chain.size(); ++i) {
    Value right = evaluate(expression.args[i + 1]);
    const auto link = truth_of(binary(expression.chain[i], left, right));
    if (link == false) return false;
    if (!link) all = std::nullopt;
    left = std::move(right);
  }
  return all;
}

std::optional<bool> Evaluator::logic(const Expression& expression) {
  const bool decisive = expression.op == Operator::kOr;
  bool open = false;
  bool odd = false;
  for (const Expression& arg : expression.args) {
    const auto part = truth(arg);
    if (expression.op != Operator::kXor && part == decisive) return decisive;
    open |= !part;
    odd ^= part == true;
  }
  if (open) return std::nullopt;
  return expression.op == Operator::kXor ? odd : !decisive;
}

Value Evaluator::has_label(const Expression& expression) {
  const Value value = evaluate(expression.args[0]);
  const Value& piece = result_of(value);
  if (piece.is_null()) return {};
  if (!piece.is_handle()) fail_kind("a label test", "a vertex or a tensor", piece);
  const Topology& topology = model_of(piece).topology();
  const VertexId v = vertex_of(topology, piece);
  return Value::boolean(v != VertexId::kNone && expression.test->holds(topology[v].op, topology[v].roles));
}

Value Evaluator::call(const Expression& expression) {
  if (expression.kind == Form::kHostFunction) {
    List args;
    for (const Expression& arg : expression.args) args.push_back(describe(evaluate(arg)));
    const std::unique_ptr<Evaluator, void (*)(Evaluator*)> ends(
        this, [](Evaluator* /*self*/) { calling_evaluator = nullptr; });
    calling_evaluator = this;
    return (*expression.host)(args);
  }
  if (expression.function == Builtin::kCoalesce) {
    for (const Expression& arg : expression.args) {
      if (Value value = evaluate(arg); !value.is_null()) return value;
    }
    return {};
  }
  std::array<Value, 3> args;
  for (std::size_t i = 0; i < expression.args.size(); ++i) args.at(i) = evaluate(expression.args[i]);
  return call_function({expression, std::span(args).first(expression.args.size())}, *this);
}

Value Evaluator::choose(const Expression& expression) {
  const std::vector<Expression>& args = expression.args;
  const Value subject = evaluate(args[0]);
  for (std::size_t i = 1; i + 1 < args.size(); i += 2) {
    if (expression.flag ? equals(subject, evaluate(args[i]), this) == true : holds(args[i]))
      return evaluate(args[i + 1]);
  }
  return evaluate(args.back());
}

Value Evaluator::iterate(const Expression& expression) {
  const std::vector<Expression>& args = expression.args;
  const Value list = evaluate(args[0]);
  if (list.is_null()) return {};
  if (!list.is(Kind::kList)) fail_kind("IN", "a list", list);
  if (expression.kind == Form::kQuantifier) return value_of(quantify(expression, list.as_list()));
  const bool reduces = expression.kind == Form::kReduce;
  if (reduces) frame_[expression.second_slot] = evaluate(args[1]);
  List items;
  for (const Value& item : list.as_list()) {
    watch::tick();
    frame_[expression.slot] = item;
    if (reduces) {
      frame_[expression.second_slot] = evaluate(args[2]);
    } else if (holds(args[1])) {
      items.push_back(evaluate(args[2]));
    }
  }
  return reduces ? std::move(frame_[expression.second_slot]) : Value::list(std::move(items));
}

std::optional<bool> Evaluator::quantify(const Expression& expression, const List& items) {
  using enum Operator;
  bool open = false;
  bool found = false;
  for (const Value& item : items) {
    watch::tick();
    frame_[expression.slot] = item;
    const auto passes = truth(expression.args[1]);
    open |= !passes;
    if (passes != (expression.op != kAll)) continue;
    if (expression.op != kSingle || std::exchange(found, true)) return expression.op == kAny;
  }
  if (open) return std::nullopt;
  return expression.op == kSingle ? found : expression.op != kAny;
}

Evaluator* Evaluator::calling() { return calling_evaluator; }

Value Evaluator::describe(const Value& value) {
  if (value.kind() < Kind::kList) return value;
  return described(value, [this](const Value& handle) { return description_of(model_of(handle), handle); });
}

Value Evaluator::tensor_for(const Value& piece) {
  const Value& handle = result_of(piece);
  if (!handle.is_handle() || handle.is(Kind::kTensor)) return handle;
  return tensor_value(handle.model(), tensor_of(model_of(handle).topology(), handle));
}

double Evaluator::random() {
  constexpr int kMantissaBits = 53;
  random_ += 0x9E3779B97F4A7C15ULL;
  return std::ldexp(static_cast<double>(hash_mix(hash_mix(1, random_), 1) >> (64U - kMantissaBits)), -kMantissaBits);
}

}  // namespace onnxql

#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "query/compiler.h"
#include "query/plan.h"
#include "query/syntax_tree.h"

namespace onnxql {

[[noreturn]] inline void fail_bind(const SourceSpan& span, std::string message, std::string hint = {}) {
  throw Error(Error::Stage::kBind, std::move(message), span, std::move(hint));
}

// Resolves the names of one statement, checks what can be checked without a model, and lays out its steps.
// Its parts are in bind_*.cpp, and it leaves patterns to a PatternBinder.
class Binder {
 public:
  enum class Purpose : std::uint8_t { kRead, kRewrite, kReadOfRewrite };

  explicit Binder(const Environment& environment) : environment_(environment) {}

  // Sets the statement's plan, columns and needs.
  void statement(const syntax::Query& query, Purpose purpose, Statement& statement);
  void check(const syntax::Definition& definition);
  Value constant(const syntax::Expr& expr);

 private:
  friend class PatternBinder;
  friend class DefinitionBuilder;

  struct Variable {
    std::string name;
    Slot slot;
    StaticType type;
  };
  using Scope = std::vector<Variable>;

  // Restores a member when it ends.
  template <class T>
  class Setting {
   public:
    Setting(T& member, T value) : member_(member), before_(std::exchange(member, std::move(value))) {}
    Setting(const Setting&) = delete;
    Setting& operator=(const Setting&) = delete;
    ~Setting() { member_ = std::move(before_); }

   private:
    T& member_;
    T before_;
  };

  // While the expressions of WITH or RETURN are bound.
  struct Projecting {
    const Scope* incoming = nullptr;
    std::vector<Aggregation>* aggregations = nullptr;  // Null where there may be none.
    std::vector<std::pair<const syntax::Expr*, Expression>> known;
  };

  // One branch of a query, while its clauses are bound.
  struct Branch {
    std::vector<Step> steps;
    std::size_t imported = 0;  // A subquery sees this many variables of the scope throughout.
    bool described = false;    // Its rows leave the engine.
    std::vector<Variable> columns;
    Slot vertices = kNoSlot;
    bool tracks_vertices = false;
    bool regrouped = false;
  };

  Slot new_slot() { return slot_count_++; }
  [[nodiscard]] const Variable* find(std::string_view name) const;
  Slot declare(const syntax::Name& name, StaticType type);
  [[nodiscard]] bool in_model() const;
  [[nodiscard]] std::vector<Slot> anchors() const;

  Plan plan(const syntax::Query& query, bool described, std::vector<std::string>& columns);
  void clauses(std::span<const syntax::Clause> clauses, Branch& branch);
  void match(const syntax::Clause& clause, Branch& branch);
  // Makes it a step of WHY, after which only what it says of a miss is in scope.
  void explain(Step& step);
  void edit(const syntax::Clause& clause, Branch& branch);
  void let(const syntax::Clause& clause, std::vector<EditPlan>& edits);
  void assignment(const syntax::Expr& target, EditPlan& edit);
  Expression subquery(const syntax::Expr& expr);

  void projection(const syntax::Clause& clause, Branch& branch);
  std::vector<syntax::Item> items_of(const syntax::Clause& clause, const Branch& branch) const;
  std::vector<Step> order_and_cut(const syntax::Clause& clause);
  void describe(std::vector<Variable>& columns, std::vector<Step>& ordering);
  Expression computed(Expression expression, Step& compute);
  Expression aggregate(const syntax::Expr& call, const FunctionInfo& function);

  // Adds the pattern's variables to the scope.
  Pattern pattern(const syntax::Pattern& pattern, bool optional);

  Expression bind(const syntax::Expr& expr);
  Expression bind_node(const syntax::Expr& expr);
  Expression condition(const syntax::Expr& expr);
  Expression with_args(Expression::Kind kind, const syntax::Expr& expr);
  Expression variable(const syntax::Expr& expr);
  Expression parameter(const syntax::Expr& expr);
  Expression property(Expression subject, const std::string& name, const SourceSpan& span);
  void check_property(const StaticType& type, const std::string& name, const SourceSpan& span) const;
  // The variables of the definition whose match this is; null if the binder cannot tell.
  [[nodiscard]] const Scope* fields_of(const Expression& subject) const;
  void check_field(const Expression& subject, const std::string& name, const SourceSpan& span) const;
  // `readers` is empty if the edge may lead to any operator.
  void check_edge_type(std::span<const OpId> readers, const syntax::Name& type);
  void check_attribute(std::span<const OpId> ops, const std::string& name, const SourceSpan& span,
                       std::vector<std::string> others) const;
  Expression collection(const syntax::Expr& expr);
  Expression binary(const syntax::Expr& expr);
  Expression iteration(const syntax::Expr& expr);
  Label label(const syntax::Label& label, bool in_call = false);

  Expression call(const syntax::Expr& expr, const syntax::Expr* attributes);
  Expression builtin(const syntax::Expr& expr, const FunctionInfo& function);
  [[nodiscard]] bool is_operator(const syntax::Expr& call) const;
  // `inputs` is a kList.
  Expression build(OpId op, Expression inputs, const syntax::Expr* attributes, const SourceSpan& span);
  Expression build_definition(const syntax::Definition& definition, std::vector<Expression> args,
                              const SourceSpan& span);
  [[nodiscard]] const syntax::Definition* definition_named(std::string_view domain, std::string_view name) const;
  // Fails if the definition is being expanded already, or expansion has grown past its limit.
  void enter(const syntax::Definition& definition, std::size_t arguments, const SourceSpan& span);

  const Environment& environment_;
  Purpose purpose_ = Purpose::kRead;
  Scope scope_;
  Projecting projecting_;
  bool in_term_ = false;
  bool in_pattern_ = false;  // In a condition, where the model is known even without a variable.
  bool lenient_ = false;     // Parameters may be missing.
  std::uint32_t slot_count_ = 0;
  std::uint32_t subquery_count_ = 0;
  std::vector<Plan::Mention> labels_;
  std::vector<Error> unknown_edge_types_;
  std::map<Slot, Scope> fields_;  // Of each variable that names a use of a definition.
  std::vector<const syntax::Definition*> expanding_;
  int expansions_ = 0;
};

// Fails if the label can hold for no tensor, where a tensor stands.
void check_label_of_tensor(const VertexTest& test, const SourceSpan& span);
// A list of vertices has the `holders` and `ops` of its items.
[[nodiscard]] inline StaticType list_of(const StaticType& item) {
  if (item.type != ValueType::kVertex) return {.type = ValueType::kList, .element = item.type};
  return {.type = ValueType::kList, .element = item.type, .holders = item.holders, .ops = item.ops};
}
[[nodiscard]] inline StaticType item_of(const StaticType& list) {
  if (list.element != ValueType::kVertex) return {.type = list.element};
  return {.type = list.element, .holders = list.holders, .ops = list.ops};
}
// "a list", for messages.
[[nodiscard]] std::string_view type_name(ValueType type);
// Whether the two are written alike, but for spaces and the case of keywords and functions.
[[nodiscard]] bool same_expression(const syntax::Expr& a, const syntax::Expr& b);
// The index of the term that a definition without YIELD stands for.
[[nodiscard]] std::size_t result_term(const syntax::Definition& definition);

}  // namespace onnxql

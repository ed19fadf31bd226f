#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "query/binder.h"

namespace onnxql {

// Gives the parts of a pattern their registers, and expands definitions like macros.
class PatternBinder {
 public:
  PatternBinder(Binder& binder, bool optional) : binder_(binder), optional_(optional) {}

  // Adds the pattern's variables to the binder's scope.
  Pattern bind(const syntax::Pattern& written);

 private:
  static constexpr std::uint32_t kNoVariable = UINT32_MAX;

  // The variables of the MATCH, or of one use of a definition.
  struct Names {
    std::map<std::string, std::uint32_t> variables;
    std::map<std::string, std::uint32_t> tensors;  // Of those vertices that need a variable for their tensor.
    std::map<std::string, Register> passed;        // Parameters and results.
    std::vector<std::string> absent_allowed;
    std::vector<const syntax::Definition*> inside;
  };
  // Conditions wait until every variable is known.
  struct Pending {
    const syntax::Expr* expr;
    const Names* names;
    Register guard;
    std::uint32_t subject = kNoVariable;  // Of a property map or of `types`.
    const syntax::Arrow* types = nullptr;
    std::uint32_t arrow = 0;  // That `types` belongs to.
  };

  Register new_guard() { return guard_ = new_registers(); }
  [[nodiscard]] bool at_top() const { return names_ == &all_names_.front(); }
  PatternVariable& variable(const syntax::Name& name) { return pattern_.variables[names_->variables.at(name.text)]; }
  [[nodiscard]] static bool stands_for_tensor(PatternVariable::Kind kind) {
    return kind == PatternVariable::Kind::kTensor || kind == PatternVariable::Kind::kDefinition;
  }

  // pattern_variables.cpp
  [[nodiscard]] static Holders holders_of(const VertexTest& test);
  Register new_registers(std::uint32_t count = 1);
  std::uint32_t add_variable(PatternVariable::Kind kind, const syntax::Name& name, Register reg);
  void declare(const syntax::Name& name, PatternVariable::Kind kind);
  void declare_if_output(const syntax::Pattern& written, const syntax::Name& name, const syntax::Label& label);
  void declare_all(const syntax::Pattern& written);
  Register use(const syntax::Name& name, const VertexTest* test = nullptr);
  [[nodiscard]] Binder::Scope scope_of(const Names& names) const;

  // pattern_parts.cpp
  void add_parts(const syntax::Pattern& written, std::size_t except);
  PatternTerm term(const syntax::Term& written, Register wanted = kNoRegister);
  PatternTerm plain_term(const syntax::Term& written, Register tensor);
  void add_place(const syntax::Term& written, PatternTerm& result);
  Value constant(const syntax::Expr& expr);
  std::uint32_t add_node(const syntax::Node& written);
  void add_path(const syntax::Path& path);

  // pattern_expansion.cpp
  [[nodiscard]] const syntax::Definition* definition_of(const syntax::Term& term) const;
  PatternTerm expand(const syntax::Definition& definition, const syntax::Term& use, Register wanted);
  PatternTerm optional_use(const syntax::Term& use, Register wanted);
  void pass(const syntax::Term& operand, const std::string& parameter, Names& inner);
  PatternTerm body(const syntax::Definition& definition, Names& inner, Register result);
  void name_use(const syntax::Name& name, const Names& inner, Register result, std::size_t first_place);
  PatternTerm at_register(PatternTerm inner, Register tensor);

  // pattern_conditions.cpp
  void add_properties(const syntax::Expr& properties, const syntax::Name& name, Register reg, const VertexTest& test);
  void bind_pending(const Pending& pending);
  [[nodiscard]] std::span<const OpId> readers_of(const PatternArrow& arrow) const;
  std::vector<Expression> tests_of(const Pending& pending, const Expression& subject);
  void require_same_tensor(const PatternVariable& vertex, const PatternVariable& tensor);
  void add_condition(Expression condition, Register guard, Register subject);
  [[nodiscard]] std::vector<std::uint32_t> variables_in(const Expression& expression) const;

  Binder& binder_;
  bool optional_;
  Pattern pattern_;
  std::vector<StaticType> types_;  // Of the pattern's variables.
  std::deque<Names> all_names_;
  std::deque<syntax::Term> rewritten_;
  Names* names_ = nullptr;
  Register guard_ = kNoRegister;
  std::vector<Pending> pending_;
};

}  // namespace onnxql

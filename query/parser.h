#pragma once

#include <vector>

#include "query/syntax_tree.h"
#include "query/token_cursor.h"

namespace onnxql {

// Recursive descent. Its parts are in parse_clauses.cpp, parse_patterns.cpp and parse_expressions.cpp.
class Parser : TokenCursor {
 public:
  explicit Parser(std::shared_ptr<const Script> script) : TokenCursor(std::move(script)) {}

  std::vector<syntax::Command> script();
  // The whole text as one expression.
  syntax::Expr lone_expression();

 private:
  // Refuses nesting that brackets alone do not show, such as NOT NOT NOT.
  class Deeper {
   public:
    explicit Deeper(Parser& parser);
    Deeper(const Deeper&) = delete;
    Deeper& operator=(const Deeper&) = delete;
    ~Deeper() { --depth_; }

   private:
    int& depth_;
  };

  template <class Each>
  void separated(Each each) {
    do {
      each();
    } while (accept(","));
  }
  template <class Each>
  void separated_until(std::string_view close, Each each) {
    if (!is(close)) separated(each);
    if (!accept(close)) fail_expected("',' or '" + std::string(close) + "'");
  }

  std::vector<syntax::Command> commands();
  syntax::Command command();
  void heading(Statement& header);
  syntax::Definition definition();
  syntax::Query query();
  bool clause(std::vector<syntax::Clause>& clauses);
  syntax::Clause projection(syntax::Clause::Kind kind);
  syntax::Clause edit(std::string_view keyword);
  void creation(syntax::Clause& clause);

  syntax::Pattern pattern();
  [[nodiscard]] bool node_at(std::size_t ahead) const;
  [[nodiscard]] bool arrows_at(std::size_t ahead) const;
  syntax::Path path();
  syntax::Node node();
  syntax::Arrow arrow();
  void arrow_details(syntax::Arrow& arrow);
  syntax::Term alternatives();
  syntax::Term term();
  syntax::Term bare_term();
  syntax::Term operand();
  syntax::Term output();
  [[nodiscard]] bool call_ahead() const;
  void labelled_term(syntax::Term& term);
  // With `spaced_bars`, a `|` joins labels even between spaces.
  syntax::Label label(bool spaced_bars);
  syntax::Label label_factor();
  syntax::Label qualified_name(std::string_view what);

  syntax::Expr expression() { return logic(0); }
  syntax::Expr logic(std::size_t level);
  syntax::Expr negation();
  syntax::Expr comparison();
  syntax::Expr predicate();
  syntax::Expr arithmetic(std::size_t level);
  syntax::Expr signed_value();
  syntax::Expr postfix(syntax::Expr subject);
  syntax::Expr primary();
  syntax::Expr worded();
  syntax::Expr number(const SourceSpan& first, bool negative);
  syntax::Expr item();
  syntax::Expr list();
  // With a `subject`, a map projection of it.
  syntax::Expr map(const syntax::Expr* subject = nullptr);
  syntax::Expr call();
  syntax::Expr case_of(const SourceSpan& first);
  syntax::Expr reduction();
  syntax::Expr iteration(syntax::Expr::Kind kind, const SourceSpan& first);
  syntax::Expr subquery(Operator op, const SourceSpan& first);
  syntax::Expr pattern_subquery(Operator op, const SourceSpan& first);
  syntax::Expr shortest_paths();
  syntax::Expr optional_where() { return accept("WHERE") ? expression() : syntax::Expr(); }
  // A node that ends at the last token taken.
  template <class... Args>
  syntax::Expr make(syntax::Expr::Kind kind, const SourceSpan& first, Operator op, Args... args) const {
    syntax::Expr expr{.kind = kind, .span = first, .op = op};
    (expr.args.push_back(std::move(args)), ...);
    return finish(std::move(expr));
  }
  [[nodiscard]] syntax::Expr finish(syntax::Expr expr) const;

  int depth_ = 0;
  bool in_term_ = false;
};

}  // namespace onnxql

#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <vector>

#include "storage/type_table.h"

namespace onnxql {

// Integer arithmetic on sizes that are not known until a model runs. A Dim's symbol is here the canonical text of a
// polynomial over variables, so equal Dims are equal at every run. What no polynomial can say becomes a variable of its
// own, the same one for the same operands. An unknown operand, or an overflow, gives an unknown result.
class Algebra {
 public:
  static Dim number(std::int64_t value) { return {.size = value}; }

  // The same variable for the same key. It is called `name` if that is a free identifier.
  Dim variable(std::string_view key, bool nonnegative, std::string_view name = "");
  // A size that depends on the operands alone.
  Dim size_from(std::string_view function, std::initializer_list<Dim> operands);

  Dim sum(const Dim& a, const Dim& b);
  Dim difference(const Dim& a, const Dim& b) { return sum(a, product(b, number(-1))); }
  Dim product(const Dim& a, const Dim& b);
  Dim product(std::span<const Dim> factors);
  // Rounded towards zero.
  Dim quotient(const Dim& a, const Dim& b);
  // Unknown unless nothing is left over.
  Dim exact_quotient(const Dim& a, const Dim& b);
  Dim at_least_zero(const Dim& a) {
    return a.size ? number(std::max<std::int64_t>(*a.size, 0)) : nonnegative(a) ? a : size_from("clamp", {a});
  }
  // These two take sizes. They assume that a size of 1 is not broadcast against an empty one.
  Dim minimum(const Dim& a, const Dim& b);
  Dim broadcast(const Dim& a, const Dim& b);

  // Whether it is a number, unknown, or made here. No other may be an operand.
  [[nodiscard]] bool owns(const Dim& a) const { return a.symbol.empty() || polynomials_.contains(a.symbol); }
  // False if it cannot be shown.
  [[nodiscard]] bool nonnegative(const Dim& a) const;

 private:
  using Monomial = std::vector<std::uint32_t>;  // Numbers of variables, ascending.
  struct HighestFirst {
    bool operator()(const Monomial& a, const Monomial& b) const {
      return a.size() != b.size() ? a.size() > b.size() : a < b;
    }
  };
  using Polynomial = std::map<Monomial, std::int64_t, HighestFirst>;
  struct Variable {
    std::string name;
    bool nonnegative;
  };

  [[nodiscard]] Polynomial expand(const Dim& dim) const;
  Dim name(Polynomial polynomial);
  [[nodiscard]] std::vector<Dim> broadcast_parts(const Dim& dim) const;
  [[nodiscard]] bool covers(std::span<const Dim> parts, const Dim& dim) const;

  std::vector<Variable> variables_;
  StringMap<Dim> by_key_;
  StringMap<Polynomial> polynomials_;
  StringMap<std::vector<Dim>> broadcasts_;
  StringMap<std::pair<Dim, Dim>> minima_;
};

}  // namespace onnxql

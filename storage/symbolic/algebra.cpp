#include "storage/symbolic/algebra.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace onnxql {
namespace {

// Repeated squaring would otherwise grow without bound.
constexpr std::size_t kMostTerms = 16;
constexpr std::size_t kHighestDegree = 8;

std::string text_of(const Dim& dim) { return dim.size ? std::to_string(*dim.size) : dim.symbol; }

bool is_identifier(std::string_view name) {
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
         std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

}  // namespace

Dim Algebra::variable(std::string_view key, bool nonnegative, std::string_view name) {
  if (const auto found = by_key_.find(key); found != by_key_.end()) return found->second;
  const auto id = static_cast<std::uint32_t>(variables_.size());
  const std::string text = is_identifier(name) && !polynomials_.contains(name)
                               ? std::string(name)
                               : concat(is_identifier(name) ? name : "", '?', id);
  variables_.push_back({text, nonnegative});
  polynomials_.emplace(text, Polynomial{{{id}, 1}});
  return by_key_.emplace(key, Dim{.symbol = text}).first->second;
}

Dim Algebra::size_from(std::string_view function, std::initializer_list<Dim> operands) {
  std::string key(function);
  for (const Dim& operand : operands) {
    if (!operand.known()) return {};
    key += ',' + text_of(operand);
  }
  return variable(key, true);
}

Algebra::Polynomial Algebra::expand(const Dim& dim) const {
  if (!dim.size) return polynomials_.at(dim.symbol);
  return *dim.size == 0 ? Polynomial() : Polynomial{{{}, *dim.size}};
}

Dim Algebra::name(Polynomial polynomial) {
  std::erase_if(polynomial, [](const auto& term) { return term.second == 0; });
  if (polynomial.empty()) return number(0);
  if (polynomial.begin()->first.empty()) return number(polynomial.begin()->second);
  if (polynomial.size() > kMostTerms || polynomial.begin()->first.size() > kHighestDegree) return {};
  std::string text;
  for (const auto& [monomial, coefficient] : polynomial) {
    std::vector<std::string> factors;
    if (coefficient != 1 || monomial.empty()) factors.push_back(std::to_string(coefficient));
    for (const std::uint32_t id : monomial) factors.push_back(variables_[id].name);
    text += concat(text.empty() || coefficient < 0 ? "" : "+", join(factors, "*"));
  }
  polynomials_.try_emplace(text, std::move(polynomial));
  return {.symbol = text};
}

Dim Algebra::sum(const Dim& a, const Dim& b) {
  if (!a.known() || !b.known()) return {};
  Polynomial total = expand(a);
  for (const auto& [monomial, coefficient] : expand(b)) {
    std::int64_t& entry = total[monomial];
    if (__builtin_add_overflow(entry, coefficient, &entry)) return {};
  }
  return name(std::move(total));
}

Dim Algebra::product(const Dim& a, const Dim& b) {
  if (!a.known() || !b.known()) return {};
  if (a.size == 1) return b;
  Polynomial total;
  const Polynomial right = expand(b);
  for (const auto& [first, p] : expand(a)) {
    for (const auto& [second, q] : right) {
      Monomial monomial;
      std::ranges::merge(first, second, std::back_inserter(monomial));
      std::int64_t coefficient = 0;
      std::int64_t& entry = total[monomial];
      if (__builtin_mul_overflow(p, q, &coefficient) || __builtin_add_overflow(entry, coefficient, &entry)) return {};
    }
  }
  return name(std::move(total));
}

Dim Algebra::product(std::span<const Dim> factors) {
  Dim total = number(1);
  for (const Dim& factor : factors) total = product(total, factor);
  return total;
}

// Long division.
Dim Algebra::exact_quotient(const Dim& a, const Dim& b) {
  if (!b.known() || b.size == 0) return {};
  const auto [divisor, q] = *expand(b).begin();
  Dim result = number(0);
  Dim rest = a;
  for (std::size_t step = 0; step < kMostTerms && rest.known() && rest.size != 0; ++step) {
    const auto [leading, p] = *expand(rest).begin();
    if (p == INT64_MIN || p % q != 0 || !std::ranges::includes(leading, divisor)) return {};
    Monomial monomial;
    std::ranges::set_difference(leading, divisor, std::back_inserter(monomial));
    const Dim term = name({{monomial, p / q}});
    result = sum(result, term);
    rest = difference(rest, product(term, b));
  }
  return rest.size == 0 ? result : Dim();
}

Dim Algebra::quotient(const Dim& a, const Dim& b) {
  if (a.size && b.size > 0) return number(*a.size / b.size.value_or(1));
  if (Dim exact = exact_quotient(a, b); exact.known()) return exact;
  return b.size != 0 && nonnegative(a) && nonnegative(b) ? size_from("quotient", {a, b}) : Dim();
}

bool Algebra::nonnegative(const Dim& a) const {
  if (a.size || !a.known()) return a.size >= 0;
  return std::ranges::all_of(polynomials_.at(a.symbol), [&](const auto& term) {
    return term.second > 0 &&
           std::ranges::all_of(term.first, [&](std::uint32_t id) { return variables_[id].nonnegative; });
  });
}

std::vector<Dim> Algebra::broadcast_parts(const Dim& dim) const {
  const auto found = broadcasts_.find(dim.symbol);
  return found == broadcasts_.end() ? std::vector{dim} : found->second;
}

// Whether `dim` is no larger than the broadcast of `parts`, being made of some of them.
bool Algebra::covers(std::span<const Dim> parts, const Dim& dim) const {
  return std::ranges::all_of(broadcast_parts(dim), [&](const Dim& part) { return std::ranges::contains(parts, part); });
}

Dim Algebra::minimum(const Dim& a, const Dim& b) {
  if (!a.known() || !b.known()) return {};
  if (nonnegative(difference(b, a)) || covers(broadcast_parts(b), a)) return a;
  if (nonnegative(difference(a, b)) || covers(broadcast_parts(a), b)) return b;
  Dim least = size_from("minimum", {a, b});
  minima_.try_emplace(least.symbol, a, b);
  return least;
}

// A set of parts, so that a residual stream keeps one symbol however often a mask is added to it.
Dim Algebra::broadcast(const Dim& a, const Dim& b) {
  if (a == b || b.size == 1) return a;
  if (a.size) return a.size == 1 ? b : a;
  if (b.size) return b;
  if (!a.known() || !b.known()) return {};
  std::vector<Dim> all = broadcast_parts(a);
  all.append_range(broadcast_parts(b));
  std::ranges::sort(all, {}, &Dim::symbol);
  all.erase(std::ranges::unique(all).begin(), all.end());
  std::vector<Dim> parts;
  std::string key = "broadcast";
  for (const Dim& part : all) {
    const auto least = minima_.find(part.symbol);
    if (least != minima_.end() && (covers(all, least->second.first) || covers(all, least->second.second))) continue;
    parts.push_back(part);
    key += ',' + part.symbol;
  }
  if (parts.size() == 1) return parts[0];
  if (parts.size() > kMostTerms) return {};
  Dim result = variable(key, true, std::string_view(parts[0].symbol).substr(0, parts[0].symbol.find('?')));
  broadcasts_.try_emplace(result.symbol, std::move(parts));
  return result;
}

}  // namespace onnxql

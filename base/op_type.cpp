#include "base/op_type.h"

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>
#include <unordered_map>

#include "base/hash.h"
#include "base/text.h"

namespace onnxql {
namespace {

constexpr std::array<std::string_view, 13> kCommutative{
    "Add", "Mul", "And", "Or", "Xor", "Equal", "Max", "Min", "Sum", "Mean", "BitwiseAnd", "BitwiseOr", "BitwiseXor"};

constexpr std::array<std::string_view, role::kLabelCount> kLabels{
    "Op", "Initializer", "Input", "Output", "BodyInput", "BodyOutput", "Const", "Model", "Graph", "Undefined"};

// Entries lie in blocks of doubling size that never move, so that reading one takes no lock.
class Registry {
 public:
  Registry() { append("", ""); }

  OpId intern(std::string_view domain, std::string_view name) {
    const std::scoped_lock lock(mutex_);
    const std::uint64_t key = hash_mix(hash_bytes(name), domain.size());
    for (auto [it, end] = ids_.equal_range(key); it != end; ++it) {
      const OpType& known = at(it->second);
      if (known.name() == name && known.domain() == domain) return it->second;
    }
    return ids_.emplace(key, append(domain, name))->second;
  }

  [[nodiscard]] OpType& at(OpId id) {
    const std::uint32_t position = static_cast<std::uint32_t>(id) + 1;
    return blocks_[std::bit_width(position >> 1U)][position - std::bit_floor(position)];
  }

 private:
  OpId append(std::string_view domain, std::string_view name) {
    const OpId id{count_++};
    if (std::has_single_bit(count_)) blocks_[std::bit_width(count_ >> 1U)].resize(count_);
    at(id) = {.domain_value = Value::string(domain),
              .name_value = Value::string(name),
              .commutative = domain.empty() && std::ranges::contains(kCommutative, name)};
    return id;
  }

  std::mutex mutex_;
  std::unordered_multimap<std::uint64_t, OpId> ids_;
  std::array<std::vector<OpType>, 32> blocks_;
  std::uint32_t count_ = 0;
};

Registry& registry() {
  static auto* const instance = new Registry();  // Never destroyed: values borrow its strings.
  return *instance;
}

}  // namespace

std::string OpType::qualified() const { return domain().empty() ? name() : concat(domain(), '.', name()); }

OpId op_id(std::string_view domain, std::string_view name) {
  domain = canonical_domain(domain);
  thread_local std::array<OpId, 1024> recent{};
  OpId& guess = recent[hash_mix(hash_bytes(name), domain.size()) % recent.size()];
  const OpType& known = op_type(guess);
  if (guess == OpId::kNone || known.name() != name || known.domain() != domain) guess = registry().intern(domain, name);
  return guess;
}

const OpType& op_type(OpId id) { return registry().at(id); }

std::string_view role::label(int bit) { return kLabels[bit]; }

std::optional<Roles> role::labelled(std::string_view name) {
  const auto* found = std::ranges::find(kLabels, name);
  if (found == kLabels.end()) return std::nullopt;
  return static_cast<Roles>(1U << static_cast<unsigned>(found - kLabels.begin()));
}

}  // namespace onnxql

#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/watch.h"

namespace onnxql {

// Numbers sequences of T from 0, in the order in which they first come. They lie in one array, so adding one seldom
// allocates. `Keys` has the static functions `hash(key)` and `same(a, b)`.
template <class T, class Keys>
class KeySet {
 public:
  using Key = std::span<const T>;

  [[nodiscard]] std::size_t size() const { return ends_.size(); }
  [[nodiscard]] Key operator[](std::size_t number) const {
    const std::size_t begin = number == 0 ? 0 : ends_[number - 1];
    return {items_.data() + begin, ends_[number] - begin};
  }
  [[nodiscard]] bool contains(Key key) const {
    return !table_.empty() && table_[place_of(key, hash(key))].number != kFree;
  }

  // The key's number, and whether it is new.
  std::pair<std::uint32_t, bool> insert(Key key) {
    if (2 * size() >= table_.size()) grow();
    const std::uint32_t code = hash(key);
    Entry& entry = table_[place_of(key, code)];
    if (entry.number != kFree) return {entry.number, false};
    entry = {code, static_cast<std::uint32_t>(size())};
    items_.insert(items_.end(), key.begin(), key.end());
    ends_.push_back(items_.size());
    return {entry.number, true};
  }

  void clear() {
    items_.clear();
    ends_.clear();
    table_.clear();
  }

 private:
  static constexpr std::uint32_t kFree = UINT32_MAX;
  struct Entry {
    std::uint32_t hash = 0;
    std::uint32_t number = kFree;
  };

  static std::uint32_t hash(Key key) { return static_cast<std::uint32_t>(Keys::hash(key)); }

  [[nodiscard]] std::size_t place_of(Key key, std::uint32_t code) const {
    for (std::size_t place = code;; ++place) {
      const Entry& entry = table_[place &= table_.size() - 1];
      if (entry.number == kFree || (entry.hash == code && Keys::same((*this)[entry.number], key))) return place;
    }
  }

  void grow() {
    constexpr std::size_t kSmallest = 32;
    if (table_.empty()) {
      table_.resize(kSmallest);
      return;
    }
    watch::reserve((2 * table_.size() * sizeof(Entry)) + (items_.size() * sizeof(T)));
    for (const Entry& entry : std::exchange(table_, std::vector<Entry>(2 * table_.size()))) {
      if (entry.number == kFree) continue;
      std::size_t place = entry.hash;
      while (table_[place &= table_.size() - 1].number != kFree) ++place;
      table_[place] = entry;
    }
  }

  std::vector<T> items_;
  std::vector<std::size_t> ends_;
  std::vector<Entry> table_;
};

}  // namespace onnxql

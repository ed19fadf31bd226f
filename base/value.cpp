#include "onnxql/value.h"

namespace onnxql {

Value Value::string(std::string_view text) {
  return {{.kind = Kind::kString, .owns = true}, {.shared = new Box<std::string>(std::string(text))}};
}

Value Value::list(List items) {
  return {{.kind = Kind::kList, .owns = true}, {.shared = new Box<List>(std::move(items))}};
}

Value Value::path(List steps) {
  return {{.kind = Kind::kPath, .owns = true}, {.shared = new Box<List>(std::move(steps))}};
}

Value Value::map(Map entries) {
  return {{.kind = Kind::kMap, .owns = true}, {.shared = new Box<Map>(std::move(entries))}};
}

Value Value::owned() const {
  Value copy = borrowed();
  if (kind() >= Kind::kString && kind() <= Kind::kOpaque) {
    body_.shared->references_.fetch_add(1, std::memory_order_relaxed);
    copy.head_.owns = true;
  }
  return copy;
}

void Value::release() {
  if (body_.shared->references_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  // A script can nest lists a million deep, so past some depth the outermost call does the freeing.
  constexpr int kMaxRecursion = 200;
  thread_local int depth = 0;
  thread_local std::vector<const Shared*>* postponed = nullptr;
  if (depth >= kMaxRecursion) {
    if (postponed == nullptr) postponed = new std::vector<const Shared*>();
    postponed->push_back(body_.shared);
    return;
  }
  ++depth;
  delete body_.shared;
  if (depth == 1 && postponed != nullptr) {
    while (!postponed->empty()) {
      const Shared* next = postponed->back();
      postponed->pop_back();
      delete next;
    }
    delete std::exchange(postponed, nullptr);
  }
  --depth;
}

const Value* Map::find(std::string_view key) const {
  for (const auto& [name, value] : entries) {
    if (name == key) return &value;
  }
  return nullptr;
}

void Map::set(std::string_view key, Value value) {
  for (auto& [name, existing] : entries) {
    if (name == key) {
      existing = std::move(value);
      return;
    }
  }
  entries.emplace_back(key, std::move(value));
}

}  // namespace onnxql

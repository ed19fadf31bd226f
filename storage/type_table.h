#pragma once

#include <deque>
#include <string>
#include <unordered_map>

#include "base/hash.h"
#include "storage/type.h"
#include "storage/type_cache.h"

namespace onnxql {

template <class Value>
using StringMap = std::unordered_map<std::string, Value, StringHash, std::equal_to<>>;

// Gives each distinct item a number, by its serialized form. Number 0 is the empty one. References stay valid.
template <class Id, class Item>
class Interned {
 public:
  Interned() : items_(1) { ids_.emplace("", Id{0}); }

  template <class Make>
  Id intern(std::string_view key, Make make) {
    if (const auto found = ids_.find(key); found != ids_.end()) return found->second;
    items_.push_back(make());
    return ids_.emplace(key, Id{static_cast<std::uint32_t>(items_.size() - 1)}).first->second;
  }
  const Item& operator[](Id id) const { return items_[index_of(id)]; }

 private:
  std::deque<Item> items_;
  StringMap<Id> ids_;
};

// What one operator gives for given attributes and inputs.
struct OperatorOutcome {
  std::vector<Facts> outputs;
  FaultId fault = FaultId::kNone;
};

class ProtoCache;
class SymbolicTypes;

// The types of a model and its snapshots, and the outcomes of inference so far. Models repeat their layers, so most
// operators are answered from here without ONNX.
class TypeTable {
 public:
  TypeId add(const Type& type) {
    return types.intern(type.record(), [&] { return type; });
  }
  // From a TypeProto in any spelling.
  TypeId add_record(std::string_view record) {
    if (const auto found = spellings_.find(record); found != spellings_.end()) return found->second;
    return spellings_.emplace(record, add(Type::parse(record))).first->second;
  }
  FaultId add_fault(std::string_view message) {
    return faults.intern(message, [&] { return std::string(message); });
  }

  Interned<TypeId, Type> types;
  Interned<ElementsId, Shape> elements;
  Interned<ConstantId, std::string> constants;  // TensorProtos.
  Interned<FaultId, std::string> faults;
  StringMap<OperatorOutcome> outcomes;
  std::shared_ptr<ProtoCache> protos;
  std::shared_ptr<SymbolicTypes> symbolic;

 private:
  StringMap<TypeId> spellings_;
};

}  // namespace onnxql

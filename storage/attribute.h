#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/schema.h"
#include "storage/onnx_fields.h"
#include "storage/tensor.h"
#include "storage/wire.h"

// Attributes as the file has them.
namespace onnxql {

// A view of an AttributeProto.
struct Attribute {
  explicit Attribute(std::string_view record);

  // Null for a reference to the caller's attribute. A tensor gives its value; a body gives its name.
  [[nodiscard]] Value value(const Model& model) const;
  [[nodiscard]] bool holds_tensor() const {
    return type == AttributeType::kTensor || type == AttributeType::kSparseTensor;
  }
  [[nodiscard]] bool holds_graphs() const { return type == AttributeType::kGraph || type == AttributeType::kGraphs; }
  // Precondition: `holds_tensor()`.
  [[nodiscard]] StoredTensor tensor(const Model& model) const;

  std::string_view record;
  std::string_view name;
  std::string_view reference;
  AttributeType type = AttributeType::kUndefined;  // Told from the content where IR 1 leaves it out.
};

template <class Each>
void for_each_attribute(std::string_view node_record, Each each) {
  for (const wire::Field& field : wire::Fields(node_record)) {
    if (field.is_bytes(fields::node::kAttribute)) each(Attribute(field.bytes));
  }
}

[[nodiscard]] std::optional<Attribute> find_attribute(std::string_view node_record, std::string_view name);
// The NodeProto with the attribute `name` replaced by, or extended with, `record`. An empty `record` removes it.
[[nodiscard]] std::string with_attribute(std::string_view node_record, std::string_view name, std::string_view record);

// The type that a value has as an attribute that no schema describes. Booleans are integers.
[[nodiscard]] AttributeType natural_attribute_type(const Value& value);
// An AttributeProto. Fails (kRun) if the value does not fit the type.
[[nodiscard]] std::string make_attribute(std::string_view name, AttributeType type, const Value& value);
[[nodiscard]] std::string make_tensor_attribute(std::string_view name, std::string_view tensor_record);

// The metadata_props in field `number` of a message, as a map.
[[nodiscard]] Value metadata_of(std::string_view record, std::uint32_t number);

}  // namespace onnxql

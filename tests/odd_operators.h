#pragma once

#include <onnx/defs/schema.h>

#include <algorithm>
#include <array>
#include <random>

#include "base/text.h"

namespace onnxql {

// Models of one operator that has the parts that its schema asks for, but odd ranks, attribute values and constants.
// Most choices are plausible, so that an odd one gets past the checks that come before its use.
class OddOperator {
 public:
  // A twist other than 0 changes a few of the seed's choices and keeps the rest.
  OddOperator(const onnx::OpSchema& schema, std::uint32_t seed, std::uint32_t twist)
      : schema_(schema),
        random_(seed),
        twist_(twist),
        twisted_(twist != 0),
        rank_(below(6)),
        size_(1 + below(4)),
        oddness_(below(30)) {}

  onnx::ModelProto model() {
    onnx::ModelProto model;
    model.set_ir_version(onnx::IR_VERSION);
    const auto import = [&](const std::string& domain, int version) {
      onnx::OperatorSetIdProto& opset = *model.add_opset_import();
      opset.set_domain(domain);
      opset.set_version(version);
    };
    import(schema_.domain(), schema_.SinceVersion());
    if (!schema_.domain().empty()) import("", 18);
    onnx::GraphProto& graph = *model.mutable_graph();
    onnx::NodeProto node;
    node.set_domain(schema_.domain());
    node.set_op_type(schema_.Name());
    for (int i = 0, count = arity(schema_.min_input(), schema_.max_input()); i < count; ++i)
      node.add_input(add_input(graph, concat("in", i), formal(schema_.inputs(), i)));
    for (int i = 0, count = arity(schema_.min_output(), schema_.max_output()); i < count; ++i) {
      node.add_output(i > 0 && is_odd() ? "" : concat("out", i));
      if (!node.output(i).empty()) graph.add_output()->set_name(node.output(i));
    }
    const int usual = 10 + below(70);
    for (const auto& [name, attribute] : schema_.attributes()) {
      if (!percent(attribute.required ? 98 : usual)) continue;
      node.add_attribute()->set_name(name);
      fill(*node.mutable_attribute()->rbegin(), percent(99) ? attribute.type : onnx::AttributeProto::INT, node);
    }
    *graph.add_node() = node;
    return model;
  }

 private:
  using Formal = onnx::OpSchema::FormalParameter;

  int below(std::size_t end) { return static_cast<int>(random_() % end); }
  bool percent(int chance) { return below(100) < chance; }
  bool is_odd() { return percent(oddness_); }
  bool is_twisted() { return twisted_ && twist_() % 10 == 0; }
  template <class T>
  T any_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  int arity(int least, int most) {
    return percent(2) ? below(4) : least + below(std::min(most - least, most < INT32_MAX ? most : 4) + 1);
  }
  static const Formal& formal(const std::vector<Formal>& formals, std::size_t i) {
    static const Formal extra;
    return formals.empty() ? extra : formals[std::min(i, formals.size() - 1)];
  }

  std::int64_t integer(std::int64_t usual) {
    const auto odd =
        std::to_array<std::int64_t>({0, 0, -1, -1, -2, 1, 3, rank_, rank_ - 1, -rank_, -rank_ - 1, 99, -99, INT32_MAX,
                                     INT32_MIN, std::int64_t{1} << 32U, std::int64_t{1} << 61U, INT64_MAX, INT64_MIN});
    const std::int64_t chosen = is_odd() ? odd[below(odd.size())] : usual;
    return is_twisted() ? odd[twist_() % odd.size()] : chosen;
  }
  std::int64_t integer() { return integer(any_of<std::int64_t>({0, 1, 1, 2, size_})); }
  // Makes a list shorter or longer.
  void twist_length(auto& list) {
    if (!is_twisted()) return;
    const auto length = static_cast<int>(twist_() % (list.size() + 3));
    while (list.size() > length) list.RemoveLast();
    while (list.size() < length) list.Add();
  }
  float real() { return is_odd() ? any_of({0.0F, -1.0F, 1e30F, 1e-30F, INFINITY, NAN}) : 1; }
  int length() {
    const int axes = std::max(rank_ - 2, 0);
    return is_odd() ? below(8) : any_of({1, rank_, 2 * rank_, axes, axes, 2 * axes});
  }

  std::string text(const std::string& attribute) {
    if (attribute == "auto_pad") return any_of({"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", "?"});
    if (attribute != "equation")
      return any_of({"", "?", "bidirectional", "forward", "not_larger", "stretch", "linear", "none", "TF", "RGB",
                     "not_smaller", "gated", "delta"});
    if (percent(50)) return any_of({"ab,bc", "...a,...a", "a...,...a->...", "...->...", "aa", "a,a->", "...ab->b...a"});
    std::string equation;
    for (int count = below(9); count > 0; --count)
      equation += any_of({"a", "a", "b", "c", "Z", ",", "...", "...", "->", "->", ".", " ", "-", "1", "\xff"});
    return equation;
  }

  void fill(onnx::TypeProto& type, int element) {
    onnx::TypeProto::Tensor& tensor = *type.mutable_tensor_type();
    tensor.set_elem_type(percent(3) ? any_of({0, 1, 7, 99}) : element);
    if (percent(5)) return;
    tensor.mutable_shape();
    for (int axes = is_odd() || percent(25) ? below(6) : rank_; axes > 0; --axes) {
      onnx::TensorShapeProto::Dimension& dim = *tensor.mutable_shape()->add_dim();
      if (percent(88)) {
        dim.set_dim_value(integer(size_));
      } else if (percent(50)) {
        dim.set_dim_param("N");
      }
    }
    twist_length(*tensor.mutable_shape()->mutable_dim());
  }

  void fill(onnx::TensorProto& tensor, int element) {
    tensor.set_data_type(element);
    const bool scalar = percent(30);
    const int count = scalar ? 1 : length();
    if (!scalar) tensor.add_dims(percent(98) ? count : integer());
    for (int i = 0; i < count; ++i) {
      if (element == onnx::TensorProto::FLOAT) {
        tensor.add_float_data(real());
      } else if (element == onnx::TensorProto::DOUBLE) {
        tensor.add_double_data(real());
      } else if (element == onnx::TensorProto::INT64) {
        tensor.add_int64_data(integer());
      } else {
        tensor.add_int32_data(static_cast<std::int32_t>(integer()));
      }
    }
    if (scalar || element != onnx::TensorProto::INT64 || tensor.dims(0) != count) return;
    twist_length(*tensor.mutable_int64_data());
    tensor.set_dims(0, tensor.int64_data_size());
  }

  void fill_body(onnx::GraphProto& body, const onnx::NodeProto& owner) {
    const int inputs = owner.op_type() == "If" ? 0 : owner.input_size() - (percent(20) ? 1 : 0);
    for (int i = is_odd() ? below(4) : inputs; i > 0; --i) body.add_input()->set_name(concat("inner", i - 1));
    for (int i = is_odd() ? below(4) : owner.output_size() + below(2); i > 0; --i)
      body.add_output()->set_name(concat(percent(50) ? "inner" : "in", below(3)));
  }

  void fill(onnx::AttributeProto& attribute, onnx::AttributeProto::AttributeType type, const onnx::NodeProto& owner) {
    using Proto = onnx::AttributeProto;
    attribute.set_type(type);
    if (type == Proto::INT) attribute.set_i(integer());
    if (type == Proto::FLOAT) attribute.set_f(real());
    if (type == Proto::STRING) attribute.set_s(text(attribute.name()));
    if (type == Proto::TENSOR && !is_odd()) fill(*attribute.mutable_t(), any_of({1, 7, 7, 0, 99}));
    if (type == Proto::SPARSE_TENSOR) fill(*attribute.mutable_sparse_tensor()->mutable_values(), 1);
    if (type == Proto::TYPE_PROTO && !is_odd()) fill(*attribute.mutable_tp(), 1);
    if (type == Proto::GRAPH) fill_body(*attribute.mutable_g(), owner);
    for (int count = length(); count > 0; --count) {
      if (type == Proto::INTS) attribute.add_ints(integer(1 + below(2)));
      if (type == Proto::FLOATS) attribute.add_floats(real());
      if (type == Proto::STRINGS) attribute.add_strings(text(attribute.name()));
    }
    if (type == Proto::INTS) twist_length(*attribute.mutable_ints());
  }

  // Returns the name to read.
  std::string add_input(onnx::GraphProto& graph, const std::string& name, const Formal& formal) {
    if (percent(formal.GetOption() == onnx::OpSchema::Optional ? 35 : 1)) return "";
    const auto takes = [&](std::string_view type) {
      return std::ranges::any_of(formal.GetTypes(), [&](const std::string* each) { return each->starts_with(type); });
    };
    int element = takes("tensor(int64)") ? onnx::TensorProto::INT64 : onnx::TensorProto::BOOL;
    if (takes("tensor(int32)") && percent(20)) element = onnx::TensorProto::INT32;
    if (takes("tensor(float)") && (element == onnx::TensorProto::BOOL || percent(50)))
      element = onnx::TensorProto::FLOAT;
    if (takes("tensor(double)") && percent(5)) element = onnx::TensorProto::DOUBLE;
    if (percent(2)) element = 1 + below(12);
    const bool tensor = percent(takes("tensor") ? (takes("seq") ? 60 : 97) : 10);
    if (tensor && percent(takes("tensor(float)") ? 20 : 65)) {
      fill(*graph.add_initializer(), element);
      graph.mutable_initializer()->rbegin()->set_name(name);
      return name;
    }
    onnx::ValueInfoProto& input = *graph.add_input();
    input.set_name(name);
    onnx::TypeProto* type = input.mutable_type();
    if (!tensor && percent(25)) type = type->mutable_optional_type()->mutable_elem_type();
    if (!tensor && percent(85)) type = type->mutable_sequence_type()->mutable_elem_type();
    if (!tensor && percent(10)) type = type->mutable_map_type()->mutable_value_type();
    if (percent(97)) fill(*type, element);
    if (element != onnx::TensorProto::INT64 || !percent(35)) return name;
    // Its elements are known in part, and may be negative.
    std::string shape = add_operator(graph, "Shape", {name});
    if (percent(70)) return shape;
    onnx::TensorProto& factor = *graph.add_initializer();
    factor.set_name(name + "_factor");
    factor.set_data_type(element);
    factor.add_int64_data(integer());
    return add_operator(graph, "Mul", {shape, factor.name()});
  }

  static std::string add_operator(onnx::GraphProto& graph, const char* op, std::initializer_list<std::string> inputs) {
    onnx::NodeProto& node = *graph.add_node();
    node.set_op_type(op);
    node.mutable_input()->Add(inputs.begin(), inputs.end());
    node.add_output(concat(node.input(0), '_', op));
    return node.output(0);
  }

  const onnx::OpSchema& schema_;
  std::mt19937 random_;
  std::mt19937 twist_;
  bool twisted_;
  int rank_;
  int size_;
  int oddness_;  // In percent.
};

}  // namespace onnxql

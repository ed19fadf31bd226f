#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "storage/tensor.h"

namespace onnxql {

// A model without names, node order or spelling, as `diff` sees it. Its nodes are the operators other than constants,
// and the inputs and outputs of every graph. A constant is part of the node that reads it.
struct Structure {
  static constexpr std::uint32_t kNone = UINT32_MAX;

  // Hashes of a node, each of which says less than the one before.
  enum Key : std::uint8_t {
    kWhole,     // Everything upstream and downstream.
    kUpstream,  // What it computes.
    kContext,   // Its content, and that of the nodes a few steps on.
    kContent,   // Its attributes and constants.
    kForm,      // Its attributes, and the types of its constants.
    kKind,      // Its op type, and the place of its graph.
    kKeyCount,
  };

  struct Operand {
    std::uint32_t slot = 0;
    std::uint32_t node = kNone;  // kNone for a constant.
    std::uint32_t port = 0;
    VertexId constant = VertexId::kNone;
    std::uint64_t digest = 0;  // Of a constant.
  };
  struct Setting {
    std::string_view name;
    Value value;  // In effect. A large tensor is its type and digest.
    bool written = false;
  };
  struct Node {
    VertexId vertex = VertexId::kNone;
    bool commutes = false;
    bool has_weights = false;
    // Without the constants that stand for attributes. After its inputs, an operator has the outputs of its bodies.
    std::vector<Operand> operands;
    std::vector<Operand> readers;   // `node` reads this node's `port` as its `slot`.
    std::vector<Setting> settings;  // By name.
    std::array<std::uint64_t, kKeyCount> keys{};
  };

  Structure(const Model& model, bool read_weights);

  const Model& model;
  std::vector<Node> nodes;             // Each after those that it reads, unless they lie on a cycle.
  std::vector<std::uint32_t> node_of;  // By vertex.
  std::vector<Operand> unread_constants;
};

}  // namespace onnxql

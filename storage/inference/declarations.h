#pragma once

#include <span>

#include "storage/model.h"
#include "storage/type_table.h"

namespace onnxql {

// Reconciles what is inferred for a vertex with what the file declares, which edits may have outdated, and stores the
// result in the model's cache. Precondition: what the vertex reads is there already.
class Declarations {
 public:
  using FactsOf = Facts (*)(const Model&, TensorId);

  // `in_call`: the vertex is in a function that is being inferred for one caller. `facts_of` is asked only about the
  // unedited model.
  Declarations(const Model& model, TypeCache& cache, bool in_call, FactsOf facts_of)
      : model_(model), topology_(model.topology()), cache_(cache), in_call_(in_call), facts_of_(facts_of) {}

  // `inferred` is for the vertex's outputs, and may be shorter.
  void record(VertexId v, std::span<const Facts> inferred, FaultId fault);
  // `stored` is the type of its default, if it has one.
  void record_input(VertexId v, TypeId stored);
  void record_output(VertexId v);

 private:
  [[nodiscard]] TypeTable& table() const { return *cache_.table; }
  [[nodiscard]] const Type& type(TypeId id) const { return table().types[id]; }
  Facts& at(VertexId v) { return cache_.facts[index_of(v)]; }
  Facts& at(TensorId t) { return cache_.facts[index_of(t)]; }
  [[nodiscard]] Facts original_facts(TensorId t) const { return facts_of_(model_.origin(), t); }

  TypeId declared_type(std::uint32_t id);
  FaultId conflict(TypeId found, TypeId declared);
  void merge_declared(Facts& facts, std::uint32_t id, FaultId& fault);
  [[nodiscard]] bool keeps(TypeId now, TypeId before) const;
  bool inputs_keep_types(VertexId v);
  [[nodiscard]] bool steers_loop(VertexId body_input) const;

  const Model& model_;
  const Topology& topology_;
  TypeCache& cache_;
  bool in_call_;
  FactsOf facts_of_;
};

}  // namespace onnxql

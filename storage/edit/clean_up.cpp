// The end of a statement: removing what it left unread.

#include <algorithm>
#include <atomic>

#include "base/text.h"
#include "base/watch.h"
#include "storage/edit/editor.h"

namespace onnxql {
namespace {

// Snapshots share what inference remembers by these numbers, so no two states may get the same.
std::uint64_t new_revision() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

VertexId first_reader(const Model& model, VertexId v) {
  const Topology& topology = model.topology();
  if (topology[v].is(role::kGraph)) {
    for (const VertexId caller : topology.with_op(model.graph_of(v).function)) {
      if (model.callee(caller) == topology[v].graph) return caller;
    }
  }
  for (std::uint32_t port = 0; port < topology[v].output_count; ++port) {
    const TensorId t = topology.output(v, port);
    if (t != TensorId::kNone && topology.use_count(t) > 0) return topology.uses(t).front().reader;
  }
  return VertexId::kNone;
}

}  // namespace

void Editor::commit() {
  clean_up();
  settle_names();
  check_doomed();
  update_types();
  model_.revision_ = new_revision();
  statement_ = {.first_new = topology().size()};
  undo_.clear();
}

bool Editor::is_removable(VertexId v) const {
  const Topology& wiring = model_.topology();
  const Vertex& vertex = wiring[v];
  if (!wiring.alive(v)) return false;
  if (!statement_.doomed.contains(v)) {
    if (!vertex.is(role::kOp | role::kInitializer) || vertex.is(role::kAnyInput) || statement_.spared.contains(v))
      return false;
  }
  if (vertex.is(role::kGraph)) return first_reader(model_, v) == VertexId::kNone;
  for (std::uint32_t port = 0; port < vertex.output_count; ++port) {
    const TensorId t{index_of(v) + port};
    if (wiring.use_count(t) > 0 || model_.details().pinned.contains(t)) return false;
  }
  return true;
}

void Editor::erase_graph(GraphId g, std::vector<VertexId>& unread) {
  for (const auto* list : {&graph(g).inputs, &graph(g).members, &graph(g).outputs}) {
    for (const VertexId v : *list) erase(v, unread);
  }
  topology().relabel(graph(g).vertex, OpId::kNone, 0);
  if (graph(g).is_function()) std::erase_if(details().functions, [&](const auto& entry) { return entry.second == g; });
}

// Adds to `unread` the vertices that may have lost their last reader.
void Editor::erase(VertexId v, std::vector<VertexId>& unread) {
  watch::tick(4);
  for (const GraphId body : model_.bodies(v)) erase_graph(body, unread);
  for (const TensorId t : topology().inputs(v)) {
    if (t == TensorId::kNone) continue;
    const auto known = statement_.was_read.find(t);
    const VertexId producer = topology().producer(t);
    if (known == statement_.was_read.end() || known->second || statement_.doomed.contains(producer))
      unread.push_back(producer);
  }
  topology().resize_inputs(v, 0);
  topology().relabel(v, OpId::kNone, 0);
}

void Editor::clean_up() {
  std::vector<VertexId> wave(statement_.doomed.begin(), statement_.doomed.end());
  for (const auto& [t, was_read] : statement_.was_read) {
    if (was_read) wave.push_back(topology().producer(t));
  }
  for (std::uint32_t id = statement_.first_new; id < topology().size(); ++id) wave.push_back(VertexId{id});
  std::vector<VertexId> functions;
  std::ranges::copy_if(statement_.doomed, std::back_inserter(functions),
                       [&](VertexId v) { return topology()[v].is(role::kGraph); });
  for (bool erased = true; std::exchange(erased, false);) {
    wave.append_range(functions);
    std::ranges::sort(wave);
    wave.erase(std::ranges::unique(wave).begin(), wave.end());
    for (const VertexId v : std::exchange(wave, {})) {
      if (!is_removable(v)) continue;
      erased = true;
      if (topology()[v].is(role::kGraph)) {
        erase_graph(topology()[v].graph, wave);
      } else {
        erase(v, wave);
      }
    }
  }
}

void Editor::check_doomed() {
  VertexId first = VertexId::kNone;
  for (const VertexId v : statement_.doomed) {
    if (!topology().alive(v)) continue;
    // The reader to name is one that was meant to stay.
    const bool cause = !statement_.doomed.contains(first_reader(model_, v));
    if (first == VertexId::kNone || (cause && (v < first || statement_.doomed.contains(first_reader(model_, first)))))
      first = v;
  }
  if (first == VertexId::kNone) return;
  const VertexId reader = first_reader(model_, first);
  fail_model("cannot delete ", model_.mention(first), ": ",
             reader == VertexId::kNone ? "training information or an annotation names it"
                                       : model_.mention(reader) + " reads it");
}

void Editor::update_types() {
  TypeCache& cache = model_.types_;
  std::vector<VertexId>& touched = statement_.touched;
  for (std::uint32_t id = statement_.first_new; id < topology().size(); ++id) {
    if (!topology()[VertexId{id}].is(role::kLaterPort)) touched.push_back(VertexId{id});
  }
  if (std::ranges::any_of(touched, [&](VertexId v) { return model_.graph_of(v).root != GraphId::kMain; })) {
    cache.function_revision = new_revision();
    for (const auto& [op, function] : details().functions) touched.append_range(topology().with_op(op));
  }
  if (statement_.imports_changed) cache.facts.clear();
  if (cache.facts.empty()) {
    cache.touched.clear();
  } else {
    cache.touched.append_range(touched);
  }
}

}  // namespace onnxql

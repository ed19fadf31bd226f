#pragma once

#include <functional>
#include <vector>

#include "query/vertex_test.h"
#include "storage/model.h"

namespace onnxql {

// Lets the searches of one arrow in one model share their work, where lengths do not matter. It leaves out what leads
// to no end, and jumps over each stretch whose ways all meet again before an end. Each vertex is looked at once.
class Shortcuts {
 public:
  struct Jump {
    VertexId to = VertexId::kNone;   // Leads to the same ends, or is kNone if there are none.
    VertexId end = VertexId::kNone;  // One of them, for a search that needs no more. A cycle may leave it kNone.
  };

  Shortcuts(const Model& model, bool downstream, const VertexTest& through, std::function<bool(VertexId)> is_end);

  // What a search that has come to `v` may go on with instead.
  [[nodiscard]] Jump at(VertexId v);

 private:
  struct Task {
    VertexId vertex;
    bool closes;
  };

  template <class Each>
  void for_each_next(VertexId v, const Each& each) const;
  void open(VertexId v);
  void close(VertexId v);

  const Model& model_;
  bool downstream_;
  const VertexTest& through_;
  std::function<bool(VertexId)> is_end_;
  std::vector<bool> seen_;  // By vertex, as are the jumps.
  std::vector<Jump> jumps_;
  std::vector<Task> tasks_;
};

}  // namespace onnxql

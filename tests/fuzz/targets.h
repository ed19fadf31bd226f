#pragma once

#include <string>
#include <string_view>
#include <vector>

// What onnxql parses itself, as functions of arbitrary bytes. libFuzzer drives them in `make fuzz`, and seeded
// mutations in fuzz_test.cpp.
namespace onnxql::fuzz {

struct Target {
  // Returns whether the input was accepted. An Error counts as a refusal, and any other exception is a finding.
  [[nodiscard]] bool accepts(std::string_view input) const;

  std::string name;
  void (*consume)(std::string_view input);
  std::vector<std::string> seeds;  // All are accepted.
};

// "model" is the wire-format reader, "script" the parser, binder and planner, and "catalog" a stored graph.
[[nodiscard]] std::vector<Target> targets();

}  // namespace onnxql::fuzz

// The fuzz targets on seeded mutations, and on the inputs with which `make fuzz` found a fault.

#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "storage/file.h"
#include "tests/fuzz/targets.h"

namespace onnxql::fuzz {
namespace {

std::string mutated(std::string input, std::string_view other, std::mt19937& random) {
  for (auto edits = 1 + (random() % 3); edits > 0 && !input.empty(); --edits) {
    const std::size_t at = random() % input.size();
    const std::size_t length = 1 + (random() % 12);
    switch (random() % 5) {
      case 0:
        input.erase(at, length);
        break;
      case 1:
        input.insert(at, other.substr(random() % other.size(), length));
        break;
      case 2:
        input[at] = static_cast<char>(random());
        break;
      default:
        input[at] = static_cast<char>(input[at] + (random() % 7) - 3);
        break;
    }
  }
  return input;
}

TEST(Fuzz, SeedsAreAccepted) {
  for (const Target& target : targets()) {
    for (const std::string& seed : target.seeds) EXPECT_NO_THROW(target.consume(seed)) << target.name << ": " << seed;
  }
}

TEST(Fuzz, MutationsAreAcceptedOrRefusedWithAnError) {
  constexpr int kRounds = 4000;
  for (const Target& target : targets()) {
    std::mt19937 random(1);
    const auto any_seed = [&] { return target.seeds[random() % target.seeds.size()]; };
    int accepted = 0;
    for (int round = 0; round < kRounds; ++round) {
      const std::string other = any_seed();
      accepted += target.accepts(mutated(any_seed(), other, random)) ? 1 : 0;
    }
    EXPECT_GT(accepted, kRounds / 50) << target.name;
    EXPECT_LT(accepted, kRounds) << target.name;
  }
}

TEST(Fuzz, FindingsStayFixed) {
  for (const auto& file : std::filesystem::directory_iterator(ONNXQL_FUZZ_FINDINGS)) {
    const std::string input = read_text_file(file.path(), UINT32_MAX);
    for (const Target& target : targets()) EXPECT_NO_THROW(std::ignore = target.accepts(input)) << file.path();
  }
}

}  // namespace
}  // namespace onnxql::fuzz

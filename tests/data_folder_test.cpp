#include "storage/save/data_folder.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

namespace onnxql {
namespace {

namespace fs = std::filesystem;

// Whether the copy of a data file outlives a save that fails after making it.
bool copy_outlives_failure(bool has_rivals) {
  const fs::path folder = fs::path(testing::TempDir()) / ("onnxql-data-folder-" + std::to_string(getpid()));
  fs::create_directories(folder / "out");
  std::ofstream(folder / "shared.data") << "weights";
  DataUsers users;
  users.has_rivals = has_rivals;
  EXPECT_EQ(DataFolder(folder / "out/m.onnx", false, users).add_copy(folder / "shared.data", "shared.data"),
            "shared.data");
  const bool outlives = fs::exists(folder / "out/shared.data");
  fs::remove_all(folder);
  return outlives;
}

TEST(DataFolder, TakesBackACopyUnlessAnotherProcessMayShareIt) {
  EXPECT_FALSE(copy_outlives_failure(false));
  EXPECT_TRUE(copy_outlives_failure(true));
}

}  // namespace
}  // namespace onnxql

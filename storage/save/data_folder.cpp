#include "storage/save/data_folder.h"

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "base/watch.h"
#include "storage/model.h"

namespace onnxql {
namespace {

namespace fs = std::filesystem;

bool same_content(const File& a, const File& b) {
  constexpr std::uint64_t kChunkBytes = std::uint64_t{256} << 10U;
  const std::uint64_t size = a.stamp().size;
  if (size != b.stamp().size) return false;
  std::string left;
  std::string right;
  for (std::uint64_t offset = 0; offset < size && left == right; offset += kChunkBytes) {
    watch::tick(kChunkBytes);
    left.resize(std::min(kChunkBytes, size - offset));
    right.resize(left.size());
    a.read(offset, left.data(), left.size());
    b.read(offset, right.data(), right.size());
  }
  return left == right;
}

// "m.data" becomes "m.1.data".
std::string numbered(const std::string& location, int number) {
  if (number == 0) return location;
  fs::path path = location;
  return path.replace_extension(concat(number, path.extension().string()));
}

}  // namespace

DataFolder::DataFolder(std::string model_path, bool durable, DataUsers& users)
    : model_path_(std::move(model_path)), durable_(durable), users_(users) {}

DataFolder::~DataFolder() {
  for (const std::string& path : held_) users_.release(path);
  try {
    users_.delete_unused(created_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a file too many harms no model.
  }
}

template <class Pending>
std::string DataFolder::place(const File& content, const std::string& wanted, Pending pending) {
  const std::string model = entry_path(model_path_);
  const fs::path folder = fs::path(model).parent_path();
  const auto path_of = [&](const std::string& location) { return (folder / location).lexically_normal().string(); };
  // Data is never written through a linked folder, nor under a name that a model may get.
  std::string base = entry_path(path_of(wanted)) == path_of(wanted) ? wanted : fs::path(wanted).filename().string();
  if (is_model_path(base) || path_of(base) == model) base += ".data";
  for (int number = 0;; ++number) {
    std::string location = numbered(base, number);
    const std::string path = path_of(location);
    users_.hold(held_.emplace_back(path), model);
    std::error_code error;
    if (!fs::exists(fs::symlink_status(path, error)) && pending(path).publish_as_new(path, durable_)) {
      created_.push_back(path);
      return location;
    }
    if (fs::is_regular_file(fs::symlink_status(path, error)) && same_content(File::open(path), content))
      return location;
    users_.release(path);
    held_.pop_back();
    if (number == 0) taken_.push_back(path);
  }
}

std::string DataFolder::add_copy(const std::string& source, const std::string& location) {
  const File content = File::open(source);
  std::optional<PendingFile> copy;
  const std::size_t created_before = created_.size();
  std::string placed = place(content, location, [&](const std::string& path) -> PendingFile& {
    if (copy) return *copy;
    const FileStamp stamp = content.stamp();
    copy.emplace(path).take_mode_of(source, durable_);
    copy->file().append(content, 0, stamp.size);
    if (content.stamp() != stamp) fail_model(in_quotes(source), " changed while it was copied");
    return *copy;
  });
  if (users_.has_rivals) created_.resize(created_before);
  return placed;
}

std::string DataFolder::add(PendingFile& written, const std::string& location) {
  return place(written.file(), location, [&](const std::string& /*path*/) -> PendingFile& { return written; });
}

}  // namespace onnxql

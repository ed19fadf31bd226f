#include "storage/catalog/tracked_file.h"

#include <sys/stat.h>

namespace onnxql {
namespace {

std::int64_t nanoseconds(const timespec& time) { return (time.tv_sec * 1'000'000'000) + time.tv_nsec; }

}  // namespace

TrackedFile TrackedFile::look_at(const std::string& model_path, std::string location) {
  const std::string path = location.empty() ? model_path : model_path.substr(0, model_path.rfind('/') + 1) + location;
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {.location = std::move(location)};
  return {.location = std::move(location),
          .stamp = FileStamp{static_cast<std::uint64_t>(status.st_size), nanoseconds(status.st_mtim)},
          .changed_ns = nanoseconds(status.st_ctim)};
}

}  // namespace onnxql

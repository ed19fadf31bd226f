#include "onnxql/text_file.h"

#include <filesystem>

#include "base/text.h"
#include "storage/catalog/sqlite.h"
#include "storage/file.h"
#include "storage/model.h"

namespace onnxql {

void save_text(const std::string& path, const std::function<void(const TextSink&)>& write) {
  if (is_model_path(path) || sql::is_database(path))
    fail_usage(in_quotes(path), " is the name of a model or a catalog: choose another");
  std::error_code error;
  const bool is_link = std::filesystem::is_symlink(path, error) && stamp_of(path);
  PendingFile pending(is_link ? std::filesystem::canonical(path).string() : path);
  pending.take_mode_of(path, true);
  write([&](std::string_view piece) { pending.file().append(piece); });
  pending.publish(false);
}

}  // namespace onnxql

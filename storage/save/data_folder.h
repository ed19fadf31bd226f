#pragma once

#include <optional>
#include <string>
#include <vector>

#include "storage/file.h"
#include "storage/save/data_users.h"

namespace onnxql {

// Puts data files beside a model that is about to be written. It replaces no file: where a name is taken by other
// content, the data gets a numbered name. Unless `commit` is called, the files that it made are deleted again,
// except copies that another process may share by then.
class DataFolder {
 public:
  DataFolder(std::string model_path, bool durable, DataUsers& users);
  DataFolder(const DataFolder&) = delete;
  DataFolder& operator=(const DataFolder&) = delete;
  ~DataFolder();

  // These return the location that the data got.
  [[nodiscard]] std::string add_copy(const std::string& source, const std::string& location);
  // Precondition: `written` is pending in the model's folder.
  [[nodiscard]] std::string add(PendingFile& written, const std::string& location);

  // The entry paths that were wanted but taken.
  [[nodiscard]] const std::vector<std::string>& taken() const { return taken_; }
  // Call once the model has its name.
  void commit() { created_.clear(); }

 private:
  template <class Pending>
  std::string place(const File& content, const std::string& wanted, Pending pending);

  std::string model_path_;
  bool durable_;
  DataUsers& users_;
  std::vector<std::string> held_;
  std::vector<std::string> created_;
  std::vector<std::string> taken_;
};

}  // namespace onnxql

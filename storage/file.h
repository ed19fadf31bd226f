#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

// Files, with failures as Error::Stage::kModel. Nothing is mapped: a mapped file that shrinks kills the process.
namespace onnxql {

// Tells whether a file is still the one that was read.
struct FileStamp {
  bool operator==(const FileStamp&) const = default;
  std::uint64_t size = 0;
  std::int64_t modified_ns = 0;
};

// Nothing if `path` leads to no regular file.
[[nodiscard]] std::optional<FileStamp> stamp_of(const std::string& path);

class File {
 public:
  // A regular file, for reading.
  static File open(const std::string& path);
  // An unnamed file in the folder for temporary files, for appending and reading.
  static File scratch();

  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  [[nodiscard]] FileStamp stamp() const;
  // Exactly `size` bytes.
  void read(std::uint64_t offset, char* out, std::size_t size) const;
  void append(std::string_view bytes);
  // Copies in the kernel where it can.
  void append(const File& source, std::uint64_t offset, std::uint64_t size);

 private:
  friend class PendingFile;
  File(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}

  int descriptor_;
  std::string path_;
};

// A file that is written aside. Until `publish`, the target is as it was, and failure leaves nothing behind.
class PendingFile {
 public:
  // Makes the target's folder if need be.
  explicit PendingFile(std::string target);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  [[nodiscard]] File& file() { return file_; }
  // Takes the permissions of another file, and with `owner` its owner too, if the process may.
  void take_mode_of(const std::string& path, bool owner);
  // Waits until the content is on the disk.
  void sync() { flush(true); }
  // Gives the file the target's name, replacing what had it (a symlink itself, not what it points to).
  // With `durable`, the content reaches the disk before the name, and the name before this returns.
  void publish(bool durable);
  // The same under any name in the target's folder, unless something has that name. Returns whether it did.
  [[nodiscard]] bool publish_as_new(const std::string& path, bool durable);

 private:
  void flush(bool durable);
  void sync_folder() const;

  std::string target_;
  std::string aside_;  // Empty while the file has no name.
  File file_;
};

// Bytes that tensors can refer to by range: a file that is opened anew for each use, or memory.
class Store {
 public:
  static Store of_file(std::string path, FileStamp stamp);
  static Store of_open_file(std::shared_ptr<const File> file, std::uint64_t size);
  static Store of_memory(std::string bytes);

  // A store that stays open while it lives. Fails if the file is gone or has changed.
  [[nodiscard]] Store opened() const;
  [[nodiscard]] std::uint64_t size() const { return stamp_.size; }
  [[nodiscard]] const FileStamp& stamp() const { return stamp_; }
  // These fail on a range past the end.
  void read(std::uint64_t offset, char* out, std::size_t size) const;
  [[nodiscard]] std::string read(std::uint64_t offset, std::size_t size) const;
  void copy_to(File& target, std::uint64_t offset, std::uint64_t size) const;

 private:
  void check_range(std::uint64_t offset, std::uint64_t size) const;

  std::string path_;
  FileStamp stamp_;
  std::shared_ptr<const File> file_;
  std::shared_ptr<const std::string> memory_;
};

// The whole of a small file, or of a pipe.
[[nodiscard]] std::string read_text_file(const std::string& path, std::uint64_t limit);

}  // namespace onnxql

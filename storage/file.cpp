#include "storage/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <utility>

#include "base/text.h"
#include "base/watch.h"

namespace onnxql {
namespace {

constexpr std::uint64_t kCopyStep = std::uint64_t{64} << 20U;
constexpr std::size_t kBufferBytes = std::size_t{1} << 20U;
constexpr mode_t kDefaultMode = 0666;

[[noreturn]] void fail_system(std::string_view action, std::string_view path) {
  const int code = errno;
  fail_model("cannot ", action, ' ', in_quotes(path), ": ", std::generic_category().message(code));
}

FileStamp stamp_from(const struct stat& status) {
  constexpr std::int64_t kNanoseconds = 1'000'000'000;
  return {.size = static_cast<std::uint64_t>(status.st_size),
          .modified_ns = (status.st_mtim.tv_sec * kNanoseconds) + status.st_mtim.tv_nsec};
}

std::string folder_of(const std::string& path) {
  const std::string folder = std::filesystem::path(path).parent_path();
  return folder.empty() ? "." : folder;
}

std::string name_aside(const std::string& target) {
  static std::atomic<unsigned> count = 0;
  return concat(folder_of(target), "/.onnxql-", getpid(), '-',
                std::chrono::system_clock::now().time_since_epoch().count(), '-', count++, ".tmp");
}

std::string descriptor_path(int descriptor) { return concat("/proc/self/fd/", descriptor); }

bool give_name(int descriptor, const std::string& path) {
  return linkat(AT_FDCWD, descriptor_path(descriptor).c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace

std::optional<FileStamp> stamp_of(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return stamp_from(status);
}

File File::open(const std::string& path) {
  File file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), path);  // A pipe must not block.
  struct stat status{};
  if (file.descriptor_ < 0 || fstat(file.descriptor_, &status) != 0) fail_system("open", path);
  if (!S_ISREG(status.st_mode)) fail_model(in_quotes(path), " is not a regular file");
  return file;
}

File File::scratch() {
  std::string path = std::filesystem::temp_directory_path() / "onnxql-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) fail_system("create", path);
  unlink(path.c_str());
  return {descriptor, path};
}

File::File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(path_, other.path_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

FileStamp File::stamp() const {
  struct stat status{};
  if (fstat(descriptor_, &status) != 0) fail_system("read", path_);
  return stamp_from(status);
}

void File::read(std::uint64_t offset, char* out, std::size_t size) const {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = pread(descriptor_, out + done, size - done, static_cast<off_t>(offset + done));
    if (count == 0) fail_model(in_quotes(path_), " shrank while it was read");
    if (count < 0 && errno != EINTR) fail_system("read", path_);
    done += std::max<ssize_t>(count, 0);
  }
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the file.
void File::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_system("write", path_);
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

void File::append(const File& source, std::uint64_t offset, std::uint64_t size) {
  const std::uint64_t end = offset + size;
  while (offset < end) {
    watch::poll();
    auto position = static_cast<off_t>(offset);
    const ssize_t count =
        copy_file_range(source.descriptor_, &position, descriptor_, nullptr, std::min(end - offset, kCopyStep), 0);
    if (count <= 0) break;  // Between file systems, say. A real fault shows again below.
    offset += count;
  }
  for (std::string buffer; offset < end; offset += buffer.size()) {
    watch::poll();
    buffer.resize(std::min<std::uint64_t>(end - offset, kBufferBytes));
    source.read(offset, buffer.data(), buffer.size());
    append(buffer);
  }
}

PendingFile::PendingFile(std::string target) : target_(std::move(target)), file_(-1, target_) {
  const std::string folder = folder_of(target_);
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail_model("cannot create the folder ", in_quotes(folder), ": ", error.message());
  if (std::filesystem::is_other(target_, error))
    fail_model("cannot replace ", in_quotes(target_), ": it is not a regular file");
  // A file without a name leaves nothing behind even after a kill, but not every file system has them.
  file_.descriptor_ = ::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, kDefaultMode);
  if (file_.descriptor_ >= 0 && access(descriptor_path(file_.descriptor_).c_str(), F_OK) == 0) return;
  const std::string aside = name_aside(target_);
  file_ = File(::open(aside.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, kDefaultMode), target_);
  if (file_.descriptor_ < 0) fail_system("write", target_);
  aside_ = aside;
}

PendingFile::~PendingFile() {
  if (!aside_.empty()) unlink(aside_.c_str());
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the file.
void PendingFile::take_mode_of(const std::string& path, bool owner) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return;
  if (owner && fchown(file_.descriptor_, status.st_uid, status.st_gid) != 0) {
    std::ignore = fchown(file_.descriptor_, static_cast<uid_t>(-1), status.st_gid);
  }
  std::ignore = fchmod(file_.descriptor_, status.st_mode & ACCESSPERMS);  // Some file systems have no modes.
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the file.
void PendingFile::flush(bool durable) {
  // A network file system may report a full disk only on closing.
  if ((durable ? fsync(file_.descriptor_) : close(dup(file_.descriptor_))) != 0) fail_system("write", target_);
}

void PendingFile::sync_folder() const {
  const File folder(::open(folder_of(target_).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), target_);
  fsync(folder.descriptor_);
}

void PendingFile::publish(bool durable) {
  flush(durable);
  if (aside_.empty()) {
    std::string aside = name_aside(target_);
    if (!give_name(file_.descriptor_, aside)) fail_system("write", target_);
    aside_ = std::move(aside);
  }
  if (rename(aside_.c_str(), target_.c_str()) != 0) fail_system("write", target_);
  aside_.clear();
  if (durable) sync_folder();
}

bool PendingFile::publish_as_new(const std::string& path, bool durable) {
  flush(durable);
  if (!(aside_.empty() ? give_name(file_.descriptor_, path) : link(aside_.c_str(), path.c_str()) == 0)) {
    if (errno == EEXIST) return false;
    // Some file systems have no links.
    if (aside_.empty() || rename(aside_.c_str(), path.c_str()) != 0) fail_system("write", path);
  }
  if (!aside_.empty()) unlink(std::exchange(aside_, {}).c_str());
  if (durable) sync_folder();
  return true;
}

Store Store::of_file(std::string path, FileStamp stamp) {
  Store store;
  store.path_ = std::move(path);
  store.stamp_ = stamp;
  return store;
}

Store Store::of_open_file(std::shared_ptr<const File> file, std::uint64_t size) {
  Store store;
  store.file_ = std::move(file);
  store.stamp_.size = size;
  return store;
}

Store Store::of_memory(std::string bytes) {
  Store store;
  store.stamp_.size = bytes.size();
  store.memory_ = std::make_shared<const std::string>(std::move(bytes));
  return store;
}

Store Store::opened() const {
  Store open = *this;
  if (memory_ || file_) return open;
  open.file_ = std::make_shared<const File>(File::open(path_));
  if (open.file_->stamp() != stamp_) fail_model(in_quotes(path_), " has changed since it was read");
  return open;
}

void Store::check_range(std::uint64_t offset, std::uint64_t size) const {
  if (offset > stamp_.size || size > stamp_.size - offset)
    fail_model("a tensor lies past the end of ", in_quotes(path_));
}

void Store::read(std::uint64_t offset, char* out, std::size_t size) const {
  check_range(offset, size);
  if (memory_) {
    memory_->copy(out, size, offset);
  } else {
    (file_ ? file_ : opened().file_)->read(offset, out, size);
  }
}

std::string Store::read(std::uint64_t offset, std::size_t size) const {
  check_range(offset, size);
  watch::reserve(size);
  std::string bytes;
  bytes.resize_and_overwrite(size, [](char* /*unset*/, std::size_t length) { return length; });
  read(offset, bytes.data(), size);
  return bytes;
}

void Store::copy_to(File& target, std::uint64_t offset, std::uint64_t size) const {
  check_range(offset, size);
  if (memory_) {
    target.append(std::string_view(*memory_).substr(offset, size));
  } else {
    target.append(*(file_ ? file_ : opened().file_), offset, size);
  }
}

std::string read_text_file(const std::string& path, std::uint64_t limit) {
  const std::unique_ptr<FILE, int (*)(FILE*)> stream(fopen(path.c_str(), "rbe"), fclose);
  if (!stream) fail_system("open", path);
  constexpr std::size_t kStep = std::size_t{64} << 10U;
  std::string text;
  while (feof(stream.get()) == 0) {
    const std::size_t had = text.size();
    text.resize(had + kStep);
    text.resize(had + fread(&text[had], 1, kStep, stream.get()));
    if (ferror(stream.get()) != 0) fail_system("read", path);
    if (text.size() > limit) fail_model(in_quotes(path), " is larger than the limit of ", limit >> 20U, " MiB");
  }
  return text;
}

}  // namespace onnxql

// Preloaded into the program by tests, to make one of its calls to the file system go wrong.
//
// FAULT is "kill N", "full N" or "shrink N": at the Nth call that changes a file the process is killed, or the disk is
// full from then on; or the file of the Nth read is cut to half. The names of the calls go to the file FAULT_LOG.

#include <dlfcn.h>
#include <sys/types.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

// The calls so far, and the first that is to fail.
struct Countdown {
  explicit Countdown(const std::string& kind) {
    const char* fault = std::getenv("FAULT");
    if (fault != nullptr && std::string(fault).starts_with(kind)) first = std::stoi(fault + kind.size());
  }
  bool due() { return first > 0 && ++calls >= first; }

  int first = 0;
  std::atomic<int> calls = 0;
};

template <class Function>
Function* original(Function* /*type*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

// Returns whether the call may go ahead.
bool before_change(const char* name, bool needs_room = true) {
  static Countdown kill("kill");
  static Countdown full("full");
  if (const char* path = std::getenv("FAULT_LOG")) {
    FILE* log = std::fopen(path, "a");
    std::fprintf(log, "%s\n", name);
    std::fclose(log);
  }
  if (kill.due()) std::raise(SIGKILL);
  if (!full.due() || !needs_room) return true;
  errno = ENOSPC;
  return false;
}

bool is_file(int descriptor) { return std::filesystem::is_regular_file("/proc/self/fd/" + std::to_string(descriptor)); }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

ssize_t write(int file, const void* bytes, std::size_t size) {
  return !is_file(file) || before_change("write") ? original(write, "write")(file, bytes, size) : -1;
}

ssize_t copy_file_range(int from, off_t* start, int to, off_t* place, std::size_t size, unsigned flags) {
  return before_change("write") ? original(copy_file_range, "copy_file_range")(from, start, to, place, size, flags)
                                : -1;
}

int fsync(int file) {
  return before_change(is_file(file) ? "sync" : "sync-folder") ? original(fsync, "fsync")(file) : -1;
}

int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) noexcept {
  return before_change("link") ? original(linkat, "linkat")(from_folder, from, to_folder, to, flags) : -1;
}

int rename(const char* from, const char* to) noexcept {
  return before_change("rename") ? original(rename, "rename")(from, to) : -1;
}

int unlink(const char* path) noexcept {
  before_change("delete", false);
  return original(unlink, "unlink")(path);
}

ssize_t pread(int file, void* bytes, std::size_t size, off_t offset) {
  static Countdown shrink("shrink");
  if (shrink.due() && shrink.calls == shrink.first) {
    const std::string path = "/proc/self/fd/" + std::to_string(file);
    std::filesystem::resize_file(path, std::filesystem::file_size(path) / 2);
  }
  return original(pread, "pread")(file, bytes, size, offset);
}

}  // extern "C"
#pragma GCC visibility pop

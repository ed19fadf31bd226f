// A task, from its bytes to those of its result.

#include <sched.h>
#include <unistd.h>

#include <filesystem>
#include <future>

#include "base/text.h"
#include "engine/cluster/jobs.h"

namespace onnxql {
namespace {

using cluster::Job;

// Relative paths must mean what they mean on the client, and show in results as they do there. The current folder is
// changed for this thread alone, since the process runs other people's tasks too.
void enter_folder(const cluster::TaskHead& head) {
  std::error_code error;
  if (std::filesystem::equivalent(".", head.folder, error)) return;
  if ((unshare(CLONE_FS) == 0 && chdir(head.folder.c_str()) == 0) || !head.needs_folder) return;
  throw Error(Error::Stage::kUsage,
              concat("a worker cannot enter ", in_quotes(head.folder), ": ", std::generic_category().message(errno)),
              {}, "give absolute paths, on a file system that the workers share");
}

std::string work_on(std::string_view bytes, const TaskTools& tools) {
  Unpacker task(bytes);
  if (const auto release = task.take<std::string_view>(); release != version())
    fail_usage("a worker has onnxql ", version(), ", but the client has ", release);
  const auto head = task.take<cluster::TaskHead>();
  enter_folder(head);
  Database database({.threads = 1,
                     .timeout = std::chrono::milliseconds(head.timeout_ms),
                     .memory_bytes = head.memory_bytes,
                     .cancelled = tools.cancelled});
  for (const auto& [name, function] : tools.functions) database.add_function(name, function);
  Database::State& state = database.state();
  const watch::Scope scope(state.watch(), nullptr);
  switch (head.job) {
    case Job::kQuery:
      return cluster::read_share(task, state);
    case Job::kRewrite:
      return cluster::rewrite_share(task, state, tools);
    case Job::kAudit:
      return cluster::audit_share(task, state);
    case Job::kIndex:
      break;
  }
  return cluster::index_shard(task);
}

}  // namespace

std::string run_task(std::string_view task, const TaskTools& tools) {
  std::optional<Error> failure;
  std::string result;
  try {
    result = std::async(std::launch::async, work_on, task, std::cref(tools)).get();
  } catch (const Error& error) {
    failure = error;
  } catch (const std::bad_alloc&) {
    failure = Error(Error::Stage::kStopped, "a worker ran out of memory");
  }
  return pack(failure) + pack(result);
}

}  // namespace onnxql

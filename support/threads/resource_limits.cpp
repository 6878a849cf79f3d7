#include "support/threads/resource_limits.h"

#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>

#include "support/fs/file.h"
#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

constexpr std::uint64_t most_allotted = 4096;

unsigned as_worker_count(std::uint64_t count) {
  return static_cast<unsigned>(std::clamp<std::uint64_t>(count, 1, most_allotted));
}

std::string read_kernel_file(const fs::path& path) {
  try {
    return read_file_if_present(path, MiB).value_or("");
  } catch (const Error&) {
    return {};
  }
}

std::optional<unsigned> quota_of_cgroup(const fs::path& group, bool is_v2) {
  const std::string text =
      is_v2 ? read_kernel_file(group / "cpu.max")
            : read_kernel_file(group / "cpu.cfs_quota_us") + " " + read_kernel_file(group / "cpu.cfs_period_us");
  const auto words = split(text, " \n");
  if (words.size() != 2) {
    return std::nullopt;
  }
  const auto quota = parse_unsigned(words[0]);
  const std::uint64_t period = parse_unsigned(words[1]).value_or(0);
  return quota && period > 0 ? std::optional(as_worker_count((*quota + period - 1) / period)) : std::nullopt;
}

}  // namespace

std::optional<unsigned> cgroup_cores(const fs::path& root) {
  std::optional<unsigned> tightest;
  const std::string memberships = read_kernel_file(root / "proc/self/cgroup");
  for (const std::string_view line : lines(memberships)) {
    const auto fields = split_once(line.substr(line.find(':') + 1), ":");
    if (!fields || (!fields->first.empty() && std::ranges::count(split(fields->first, ","), "cpu") == 0)) {
      continue;
    }
    for (fs::path group = fs::path(fields->second).relative_path();; group = group.parent_path()) {
      if (const auto cores = quota_of_cgroup(root / "sys/fs/cgroup" / fields->first / group, fields->first.empty())) {
        tightest = std::min(*cores, tightest.value_or(*cores));
      }
      if (group.empty()) {
        break;
      }
    }
  }
  return tightest;
}

std::optional<unsigned> slurm_cores() {
  for (const char* name : {"SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"}) {
    if (const auto count = parse_unsigned(environment_variable(name).value_or(""))) {
      return as_worker_count(*count);
    }
  }
  return std::nullopt;
}

std::optional<std::uint64_t> memory_limit() {
  rlimit addresses{.rlim_cur = RLIM_INFINITY};
  rlimit data{.rlim_cur = RLIM_INFINITY};
  ::getrlimit(RLIMIT_AS, &addresses);
  ::getrlimit(RLIMIT_DATA, &data);
  const std::uint64_t lower = std::min(addresses.rlim_cur, data.rlim_cur);
  return lower == RLIM_INFINITY ? std::nullopt : std::optional(lower);
}

void release_freed_memory() { ::malloc_trim(0); }

/// A worker may hold a connection, a compiler's pipes, a few files and a few blocks of a layer, and two pools of
/// workers may run at once.
unsigned most_workers() {
  static const unsigned most = [] {
    rlimit files{.rlim_cur = RLIM_INFINITY};
    rlimit processes{.rlim_cur = RLIM_INFINITY};
    ::getrlimit(RLIMIT_NOFILE, &files);
    ::getrlimit(RLIMIT_NPROC, &processes);
    return as_worker_count(std::min<std::uint64_t>(
        {files.rlim_cur / 20, processes.rlim_cur / 20, memory_limit().value_or(RLIM_INFINITY) / (64 * MiB)}));
  }();
  return most;
}

}  // namespace cswbuild::inline support

#include "support/stat_many.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <span>

#include "support/fs/path.h"
#include "support/threads/parallel.h"

namespace cswbuild::inline support {
namespace {

// For a name that the kernel has not cached, `fresh_stat` costs two requests: one looks the name up, and one fetches
// the attributes that the first has just brought. A plain `stat` makes only the first, but for a name that is cached it
// makes none, and may miss an edit. So a plain one counts only if the kernel says that the name is not cached, and the
// thread then has to wait for the answer. In every other case the server is asked by force.

enum class NameCache : std::uint8_t { has_it, lacks_it, unknown };

/// Makes no request, and opens no file. The headers of the oldest glibc that the program is built for know nothing of
/// openat2(2), and Linux before 5.12 does not answer.
NameCache ask_name_cache(int folder, const char* name) {
  constexpr long openat2_call = 437;
  constexpr std::uint64_t resolve_cached = 0x20;
  const struct {
    std::uint64_t flags, mode, resolve;
  } how{.flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC, .mode = 0, .resolve = resolve_cached};
  const File found(static_cast<int>(::syscall(openat2_call, folder, name, &how, sizeof how)), {});
  if (found.descriptor() >= 0 || errno == ENOTDIR) {
    return NameCache::has_it;
  }
  return errno == EAGAIN ? NameCache::lacks_it : NameCache::unknown;
}

long waits_of_this_thread() {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

/// Nothing unless the server was asked. The kernel also says that it lacks a name if it must first ask about the
/// folder, or cannot use its cache on this filesystem. Neither is the cause if it has a `sibling` in the same folder.
std::optional<FileStat> stat_by_lookup(int folder, const char* name, const char* sibling) {
  if (ask_name_cache(folder, name) != NameCache::lacks_it || ask_name_cache(folder, sibling) != NameCache::has_it) {
    return std::nullopt;
  }
  struct stat raw{};
  const long waits = waits_of_this_thread();
  const bool is_found = ::fstatat(folder, name, &raw, AT_SYMLINK_NOFOLLOW) == 0;
  return is_found && waits_of_this_thread() > waits ? std::optional(FileStat::from(raw)) : std::nullopt;
}

/// Paths that are all in one folder. If the first needs no wait, as on a local disk, there is no request to save.
void stat_run(int root, std::span<const char* const> paths, std::span<StatAnswer> answers) {
  const std::string_view first = paths.front();
  const std::string parent(first.substr(0, first.size() - name_of(first).size()));
  const File folder(::openat(root, parent.empty() ? "." : parent.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC), {});
  if (folder.descriptor() < 0) {
    std::ranges::fill(answers, StatAnswer{.cause = errno});
    return;
  }
  const long waits = waits_of_this_thread();
  bool is_remote = false;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    const char* name = paths[i] + parent.size();
    auto stat = is_remote ? stat_by_lookup(folder.descriptor(), name, paths[i - 1] + parent.size()) : std::nullopt;
    stat = stat ? stat : fresh_stat(folder.descriptor(), name, AT_SYMLINK_NOFOLLOW);
    answers[i] = {stat, stat ? 0 : errno};
    is_remote = i == 0 ? waits_of_this_thread() > waits : is_remote;
  }
}

/// A stretch of the paths, all in one folder.
struct PathRun {
  std::size_t start = 0;
  std::size_t count = 0;
};

/// The longest come first. A large folder is shared among threads, but gets only a quarter of them: FUSE may look up
/// one name at a time in it, and the others are not to wait for that.
std::vector<PathRun> split_into_runs(const std::vector<const char*>& paths, unsigned threads) {
  constexpr std::size_t worth_a_thread = 64;
  std::vector<PathRun> runs;
  for (std::size_t start = 0, end = 0; start < paths.size(); start = end) {
    while (end < paths.size() && parent_of(paths[end]) == parent_of(paths[start])) {
      ++end;
    }
    const std::size_t length = std::max(worth_a_thread, ((end - start) / std::max(threads / 4, 1U)) + 1);
    for (std::size_t at = start; at < end; at += length) {
      runs.push_back({at, std::min(length, end - at)});
    }
  }
  std::ranges::stable_sort(runs, std::greater(), &PathRun::count);
  return runs;
}

}  // namespace

std::vector<StatAnswer> stat_many(int folder, const std::vector<const char*>& paths, unsigned threads) {
  const std::vector<PathRun> runs = split_into_runs(paths, threads);
  std::vector<StatAnswer> answers(paths.size());
  parallel_for(runs.size(), threads, [&](std::size_t i) {
    const auto [start, count] = runs[i];
    stat_run(folder, std::span(paths).subspan(start, count), std::span(answers).subspan(start, count));
  });
  return answers;
}

std::vector<StatAnswer> stat_many(const std::vector<std::string>& paths, unsigned threads) {
  std::vector<const char*> texts(paths.size());
  std::ranges::transform(paths, texts.begin(), &std::string::c_str);
  return stat_many(AT_FDCWD, texts, threads);
}

}  // namespace cswbuild::inline support

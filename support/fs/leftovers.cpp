#include "support/fs/leftovers.h"

#include <dirent.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <ctime>
#include <memory>
#include <mutex>
#include <random>
#include <set>
#include <tuple>

#include "support/fs/file.h"
#include "support/fs/fingerprint.h"
#include "support/fs/folder.h"
#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

constexpr std::string_view partial_name_start = ".cswbuild-partial-";
constexpr std::time_t leftover_seconds = std::time_t{24} * 60 * 60;

/// Equal only where process ids mean the same: containers may share a host name, and differ in their ids.
const std::string& process_id_space() {
  static const std::string space = [] {
    std::array<char, 256> host{};
    ::gethostname(host.data(), host.size() - 1);
    std::error_code ignored;
    std::string identity = host.data() + fs::read_symlink("/proc/self/ns/pid", ignored).native();
    try {
      identity += File::open("/proc/sys/kernel/random/boot_id").read_at(0, 64);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): without /proc, the host name must do.
    }
    return Fingerprint::of(identity).hex().substr(0, 12);
  }();
  return space;
}

bool is_first_sweep(const fs::path& folder) {
  static std::mutex mutex;
  static std::set<std::string> swept;
  const std::scoped_lock lock(mutex);
  return swept.insert(folder.native()).second;
}

}  // namespace

std::string new_partial_name() {
  std::random_device random;
  return fmt::format("{}{}-{}-{:08x}{:08x}", partial_name_start, process_id_space(), ::getpid(), random(), random());
}

bool is_partial_name(std::string_view name) { return name.starts_with(partial_name_start) && !contains(name, "/"); }

bool owner_has_ended(std::string_view partial_name) {
  const auto parts = split(partial_name, "-");
  if (parts.size() != 5 || parts[2] != process_id_space()) {
    return false;
  }
  const auto id = parse_unsigned(parts[3]);
  return id && *id <= INT_MAX && ::kill(static_cast<pid_t>(*id), 0) != 0 && errno == ESRCH;
}

void remove_leftovers(const fs::path& folder) {
  if (!is_first_sweep(folder)) {
    return;
  }
  const auto close = [](DIR* open) { ::closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> listing(::opendir(folder.empty() ? "." : folder.c_str()));
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is this thread's own.
  while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
    struct stat raw{};
    if (is_partial_name(entry->d_name) && ::lstat((folder / entry->d_name).c_str(), &raw) == 0 &&
        raw.st_uid == ::geteuid() &&
        (owner_has_ended(entry->d_name) || raw.st_mtime < std::time(nullptr) - leftover_seconds)) {
      std::ignore = remove_tree(folder / entry->d_name);
    }
  }
}

}  // namespace cswbuild::inline support

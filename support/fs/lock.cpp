#include "support/fs/lock.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <condition_variable>
#include <map>
#include <mutex>

#include "support/fs/leftovers.h"
#include "support/fs/temporary.h"
#include "support/held.h"
#include "support/interrupt.h"

namespace cswbuild::inline support {
namespace {

using LockClock = std::chrono::steady_clock;
constexpr std::chrono::seconds longest_lock_silence(10);
constexpr std::string_view inherited_mark = " inherited";

struct LockHolder {
  std::string owner;
  bool has_inherited = false;
  FileStat stat;
  bool operator==(const LockHolder&) const = default;
};

/// Opens the file, which makes an NFS client ask the server.
LockHolder read_lock_holder(const fs::path& path) {
  try {
    const File file = File::open(path);
    const std::string text = file.read_at(0, 256);
    return {text.substr(0, text.find(' ')), text.ends_with(inherited_mark), file.stat()};
  } catch (const Error&) {
    return {.stat = stat_path(path).value_or(FileStat{})};
  }
}

class LockContender {
 public:
  explicit LockContender(std::string owner) : owner_(std::move(owner)) {}

  /// Nothing while another holds it. Throws if no file can be made there.
  std::optional<File> take(const fs::path& path, std::string_view mark = {}) {
    const int descriptor = ::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor >= 0) {
      const std::string text = owner_ + std::string(mark);
      [[maybe_unused]] const ssize_t written = ::write(descriptor, text.data(), text.size());
      ::close(::dup(descriptor));  // Sends the text to an NFS server.
      return File(descriptor, path.native());
    }
    if (errno != EEXIST) {
      throw Error::system("make the lock", path, errno);
    }
    const LockHolder holder = read_lock_holder(path);
    return is_gone(path, holder) ? inherit(path, holder) : std::nullopt;
  }

 private:
  /// Silence is timed by our own clock, which need not agree with the file server's.
  bool is_gone(const fs::path& path, const LockHolder& holder) {
    auto& [last, since] = seen_.try_emplace(path, holder, LockClock::now()).first->second;
    if (last != holder) {
      last = holder;
      since = LockClock::now();
    }
    return owner_has_ended(holder.owner) || LockClock::now() - since > longest_lock_silence;
  }

  /// A second lock picks one heir among the waiters, and then becomes the first.
  std::optional<File> inherit(const fs::path& path, const LockHolder& holder) {
    const fs::path claim = path.native() + "+";
    auto file = take(claim, inherited_mark);
    if (!file) {
      return std::nullopt;
    }
    if (read_lock_holder(path) != holder) {
      ::unlink(claim.c_str());
      return std::nullopt;
    }
    if (::rename(claim.c_str(), path.c_str()) != 0) {
      const int failure = errno;
      ::unlink(claim.c_str());
      throw Error::system("take over the lock", path, failure);
    }
    if (is_partial_name(holder.owner)) {  // What it was about to publish.
      ::unlink((path.parent_path() / holder.owner).c_str());
    }
    return file;
  }

  std::string owner_;
  std::map<fs::path, std::pair<LockHolder, LockClock::time_point>> seen_;
};

bool lock_turn_is_over(const fs::path& path, std::string& first_owner) {
  const LockHolder holder = read_lock_holder(path);
  if (first_owner.empty() || holder.has_inherited) {
    first_owner = holder.owner;
  }
  return !holder.owner.empty() && holder.owner != first_owner;
}

}  // namespace

FileLock::FileLock(const fs::path& path, std::chrono::seconds patience, Wait wait, std::function<void()> on_long_wait)
    : path_(path), owner_(new_partial_name()) {
  LockContender contender(owner_);
  std::string first_owner;
  for (const auto start = LockClock::now();;) {
    try {
      undo_on_interrupt(owner_, [&] { file_ = contender.take(path_); }, [this] { release(); });
    } catch (const Error&) {
      return;
    }
    if (file_) {
      keep_alive();
      return;
    }
    keep_on_interrupt(owner_);
    const auto waited = LockClock::now() - start;
    if (waited >= patience || (wait == Wait::one_turn && lock_turn_is_over(path_, first_owner))) {
      return;
    }
    const bool is_long = waited > std::chrono::milliseconds(500);
    if (is_long && on_long_wait) {
      std::exchange(on_long_wait, {})();
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(is_long ? 100 : 10));
  }
}

FileLock::~FileLock() {
  heartbeat_ = {};
  release();
  keep_on_interrupt(owner_);
}

bool FileLock::is_held() const {
  struct stat ours{};
  return file_ && ::fstat(file_->descriptor(), &ours) == 0 && read_lock_holder(path_).stat.inode == ours.st_ino;
}

/// An heir removes the staged file before it reads anything, so a holder that wakes up late has nothing to rename.
bool FileLock::publish(const fs::path& destination, std::string_view bytes) const {
  const fs::path staged = path_.parent_path() / owner_;
  write_file(staged, bytes);
  const int failure = !is_held() ? ENOENT : ::rename(staged.c_str(), destination.c_str()) == 0 ? 0 : errno;
  if (failure != 0) {
    ::unlink(staged.c_str());
  }
  if (failure != 0 && failure != ENOENT) {
    throw Error::system("write", destination, failure);
  }
  return failure == 0;
}

void FileLock::keep_alive() {
  try {
    heartbeat_ = std::jthread([descriptor = held(file_).descriptor()](const std::stop_token& stop) {
      std::mutex mutex;
      std::condition_variable_any stopped;
      std::unique_lock lock(mutex);
      while (!stopped.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) {
        ::futimens(descriptor, nullptr);
      }
    });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): under a low `ulimit -u`, it may be taken over.
  }
}

void FileLock::release() const {
  if (is_held()) {
    ::unlink((path_.parent_path() / owner_).c_str());
    ::unlink(path_.c_str());
  }
}

}  // namespace cswbuild::inline support

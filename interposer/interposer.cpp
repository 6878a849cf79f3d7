// A rehearsal on the user node preloads this library. It does for native code and for child programs what
// worker/rehearsal/watch.py does for Python: it notes the files that they open, and refuses them what a worker lacks.
// It also keeps every process off the network. This shows what a loader needs, and is no defence against one.
//
// It runs inside the user's programs, so it allocates nothing and uses only the C library.

#include <arpa/inet.h>
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

// The C library's functions keep its signatures and its names.
// NOLINTBEGIN(cert-dcl50-cpp, bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)

namespace {

using Path = std::array<char, PATH_MAX>;

/// The file `rules` has texts that each end in a zero byte. The first letter says what the rest is.
enum class Rule : char {
  log = 'l',
  hidden = 'h',
  quiet = 'q',  ///< A folder whose files are not worth noting.
  writable = 'w',
  read_only = 'r',  ///< Of these and the writable folders, the first that holds a path decides.
  taken_port = 'p',
};

struct Rules {
  const char* begin = nullptr;
  const char* end = nullptr;
  timespec written{};
  std::array<char*, 2> variables{};  ///< Those that name this library and the file, as `NAME=VALUE`.
};

int open_unwatched(const char* path, int flags) {
  return static_cast<int>(::syscall(SYS_openat, AT_FDCWD, path, flags));
}

char* variable_starting(const char* start) {
  char** variable = environ;
  while (*variable != nullptr && std::strstr(*variable, start) != *variable) {
    ++variable;
  }
  return *variable;
}

Rules load_rules() {
  const std::array variables{variable_starting("CSWBUILD_RULES="), variable_starting("LD_PRELOAD=")};
  const int file = variables[0] != nullptr ? open_unwatched(std::strchr(variables[0], '=') + 1, O_RDONLY) : -1;
  if (file < 0) {
    return {};
  }
  struct stat facts{};
  void* text =
      ::fstat(file, &facts) == 0 ? ::mmap(nullptr, facts.st_size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  ::close(file);
  const auto* begin = static_cast<const char*>(text);
  return text == MAP_FAILED ? Rules() : Rules{begin, begin + facts.st_size, facts.st_mtim, variables};
}

const Rules rules = load_rules();

/// The first rule that `fits` accepts, with its letter. Null if there is none.
template <class Fits>
const char* find_rule(Fits fits) {
  for (const char* rule = rules.begin; rule != rules.end; rule += std::strlen(rule) + 1) {
    if (fits(static_cast<Rule>(*rule), rule + 1)) {
      return rule;
    }
  }
  return nullptr;
}

bool is_under(const char* path, const char* folder) {
  const std::size_t size = std::strlen(folder);
  return std::strncmp(path, folder, size) == 0 && (path[size] == '\0' || path[size] == '/');
}

const char* rule_for(Rule wanted, const char* path) {
  return find_rule([&](Rule kind, const char* folder) { return kind == wanted && is_under(path, folder); });
}

/// Adds a line to the log: the event, and its subject in hex.
void note(const char* event, const char* subject) {
  const char* log = find_rule([](Rule kind, const char*) { return kind == Rule::log; });
  std::array<char, (2 * PATH_MAX) + 32> line{};
  std::size_t size = std::snprintf(line.data(), line.size(), "%s ", event);
  for (const char* at = subject; *at != '\0' && size + 4 < line.size(); ++at) {
    size += std::snprintf(&line[size], 3, "%02x", static_cast<unsigned char>(*at));
  }
  line[size++] = '\n';
  const int file = log != nullptr ? open_unwatched(log + 1, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  ::syscall(SYS_write, file, line.data(), size);
  ::close(file);
}

bool refuse(const char* event, const char* subject, int error) {
  note(event, subject);
  errno = error;
  return false;
}

/// Empty if the folder has no name.
Path absolute(int folder, const char* name) {
  Path path{};
  if (*name != '/') {
    std::array<char, 32> link{};
    const int size = folder == AT_FDCWD ? std::snprintf(link.data(), link.size(), "/proc/self/cwd")
                                        : std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", folder);
    if (size < 0 || ::readlink(link.data(), path.data(), path.size() - 2) <= 0 || path[0] != '/') {
      return {};
    }
    path[std::strlen(path.data())] = '/';
  }
  std::strncat(path.data(), name, path.size() - std::strlen(path.data()) - 1);
  return path;
}

/// A change to a name is a change to its folder. A write follows a link.
bool may_write(const Path& path, bool follows_link) {
  Path real{};
  if (!follows_link || ::realpath(path.data(), real.data()) == nullptr) {
    Path folder = path;
    char* slash = std::strrchr(folder.data(), '/');
    if (slash == nullptr) {
      return true;
    }
    slash[1] = '\0';
    if (::realpath(folder.data(), real.data()) == nullptr) {
      return true;  // It will fail by itself.
    }
  }
  const char* rule = find_rule([&](Rule kind, const char* folder) {
    return (kind == Rule::writable || kind == Rule::read_only) && is_under(real.data(), folder);
  });
  return rule == nullptr || static_cast<Rule>(*rule) == Rule::writable || refuse("written", path.data(), EROFS);
}

bool may_change(int folder, const char* name) {
  return rules.begin == nullptr || name == nullptr || may_write(absolute(folder, name), false);
}

/// If not, `errno` says why.
bool may_open(int folder, const char* name, int flags) {
  if (rules.begin == nullptr || name == nullptr) {
    return true;
  }
  const Path path = absolute(folder, name);
  if (const char* rule = rule_for(Rule::hidden, path.data())) {
    return refuse("refused", rule + 1, ENOENT);
  }
  if ((flags & O_ACCMODE) != O_RDONLY) {
    return may_write(path, true);
  }
  if (path[0] == '/' && rule_for(Rule::quiet, path.data()) == nullptr) {
    note("native", path.data());
  }
  return true;
}

/// The variables for a child, with the two that keep it watched. `kept` holds the list if it had to grow.
char* const* watched_variables(char* const* variables, std::array<char*, 1024>& kept) {
  std::size_t count = 0;
  for (; variables != nullptr && variables[count] != nullptr; ++count) {
    if (count + 3 >= kept.size() || std::strstr(variables[count], "CSWBUILD_RULES=") == variables[count]) {
      return variables;
    }
    kept[count] = variables[count];
  }
  kept[count] = rules.variables[0];
  kept[count + 1] = rules.variables[1];
  return kept.data();
}

/// A program may take a file that it has seen, and then cannot open, for a fault.
bool may_see(const char* path) {
  const char* rule = path != nullptr ? rule_for(Rule::hidden, path) : nullptr;
  return rule == nullptr || refuse("refused", rule + 1, ENOENT);
}

bool is_loopback(const char* address) {
  constexpr std::array starts{"127.", "::ffff:127.", "0.0.0.0"};
  return std::ranges::any_of(starts, [&](const char* start) { return std::strstr(address, start) == address; }) ||
         std::strcmp(address, "::1") == 0 || std::strcmp(address, "::") == 0;
}

/// A socket that is older than the rules is a server's on the user node.
bool may_connect_locally(const sockaddr_un& address, socklen_t size) {
  Path path{};
  std::memcpy(path.data(), address.sun_path, std::min(sizeof address.sun_path, size - sizeof address.sun_family));
  struct stat facts{};
  const bool is_older = ::stat(path.data(), &facts) == 0 &&
                        (facts.st_mtim.tv_sec != rules.written.tv_sec ? facts.st_mtim.tv_sec < rules.written.tv_sec
                                                                      : facts.st_mtim.tv_nsec < rules.written.tv_nsec);
  return !is_older || rule_for(Rule::quiet, path.data()) != nullptr || refuse("host", path.data(), ECONNREFUSED);
}

/// On loopback, only the ports that were taken before the rehearsal are refused. The others are the loader's own.
bool may_connect(const sockaddr* address, socklen_t size) {
  if (address->sa_family == AF_UNIX) {
    return may_connect_locally(*reinterpret_cast<const sockaddr_un*>(address), size);
  }
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (::getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return true;
  }
  if (!is_loopback(host.data())) {
    return refuse("host", host.data(), ENETUNREACH);
  }
  const auto is_taken = [&](Rule kind, const char* taken) {
    return kind == Rule::taken_port && std::strcmp(taken, port.data()) == 0;
  };
  Path server{};
  return find_rule(is_taken) == nullptr ||
         std::snprintf(server.data(), server.size(), "127.0.0.1:%s", port.data()) < 0 ||
         refuse("host", server.data(), ECONNREFUSED);
}

bool is_stream(int socket) {
  int type = 0;
  socklen_t size = sizeof type;
  return ::getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_STREAM;
}

bool may_look_up(const char* name) {
  in6_addr number{};
  return name == nullptr || *name == '\0' || std::strcmp(name, "localhost") == 0 ||
         ::inet_pton(AF_INET, name, &number) == 1 || ::inet_pton(AF_INET6, name, &number) == 1 ||
         refuse("host", name, ENETUNREACH);
}

template <class Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(RTLD_NEXT, name));
}

int open_watched(int folder, const char* path, int flags, std::va_list rest) {
  const bool has_mode = (flags & O_CREAT) != 0 || (flags & O_DIRECTORY) != 0;
  const unsigned mode = has_mode ? va_arg(rest, unsigned) : 0;
  return may_open(folder, path, flags) ? real<int(int, const char*, int, ...)>("openat64")(folder, path, flags, mode)
                                       : -1;
}

}  // namespace

extern "C" {

int open(const char* path, int flags, ...) {
  std::va_list rest;
  va_start(rest, flags);
  const int file = open_watched(AT_FDCWD, path, flags, rest);
  va_end(rest);
  return file;
}

int openat(int folder, const char* path, int flags, ...) {
  std::va_list rest;
  va_start(rest, flags);
  const int file = open_watched(folder, path, flags, rest);
  va_end(rest);
  return file;
}

/// What a compiler makes of `open` under `_FORTIFY_SOURCE`.
int __open_2(const char* path, int flags) { return open(path, flags, 0); }

FILE* fopen(const char* path, const char* mode) {
  const int flags = std::strpbrk(mode, "wa+") != nullptr ? O_WRONLY : O_RDONLY;
  return may_open(AT_FDCWD, path, flags) ? real<FILE*(const char*, const char*)>("fopen64")(path, mode) : nullptr;
}

[[gnu::alias("open")]] int open64(const char* path, int flags, ...);
[[gnu::alias("openat")]] int openat64(int folder, const char* path, int flags, ...);
[[gnu::alias("__open_2")]] int __open64_2(const char* path, int flags);
[[gnu::alias("fopen")]] FILE* fopen64(const char* path, const char* mode);

int access(const char* path, int mode) noexcept {
  return may_see(path) ? real<int(const char*, int)>("access")(path, mode) : -1;
}

// The C library's headers declare `stat` in ways that differ from release to release.
int watched_stat(const char* path, void* facts) __asm__("stat");
int watched_stat(const char* path, void* facts) {
  return may_see(path) ? real<int(const char*, void*)>("stat64")(path, facts) : -1;
}
[[gnu::alias("stat")]] int watched_stat64(const char* path, void* facts) __asm__("stat64");

/// What `stat` becomes in a program that was compiled for a glibc before 2.33.
int watched_old_stat(int /*version*/, const char* path, void* facts) __asm__("__xstat");
int watched_old_stat(int /*version*/, const char* path, void* facts) {
  return may_see(path) ? static_cast<int>(::syscall(SYS_newfstatat, AT_FDCWD, path, facts, 0)) : -1;
}
[[gnu::alias("__xstat")]] int watched_old_stat64(int version, const char* path, void* facts) __asm__("__xstat64");

DIR* opendir(const char* path) {
  return may_open(AT_FDCWD, path, O_DIRECTORY) ? real<DIR*(const char*)>("opendir")(path) : nullptr;
}

int mkdir(const char* path, mode_t mode) noexcept {
  const bool is_there = ::faccessat(AT_FDCWD, path, F_OK, 0) == 0;
  return is_there || may_change(AT_FDCWD, path) ? ::mkdirat(AT_FDCWD, path, mode) : -1;
}

int unlinkat(int folder, const char* path, int flags) noexcept {
  return may_change(folder, path) ? static_cast<int>(::syscall(SYS_unlinkat, folder, path, flags)) : -1;
}

int unlink(const char* path) noexcept { return unlinkat(AT_FDCWD, path, 0); }

int rmdir(const char* path) noexcept { return unlinkat(AT_FDCWD, path, AT_REMOVEDIR); }

int renameat(int folder, const char* path, int new_folder, const char* new_path) noexcept {
  return may_change(folder, path) && may_change(new_folder, new_path)
             ? real<int(int, const char*, int, const char*)>("renameat")(folder, path, new_folder, new_path)
             : -1;
}

int rename(const char* path, const char* new_path) noexcept { return renameat(AT_FDCWD, path, AT_FDCWD, new_path); }

int renameat2(int folder, const char* path, int new_folder, const char* new_path, unsigned flags) noexcept {
  return may_change(folder, path) && may_change(new_folder, new_path)
             ? real<int(int, const char*, int, const char*, unsigned)>("renameat2")(folder, path, new_folder, new_path,
                                                                                    flags)
             : -1;
}

int mkostemp(char* pattern, int flags) {
  return may_change(AT_FDCWD, pattern) ? real<int(char*, int)>("mkostemp64")(pattern, flags) : -1;
}

int mkstemp(char* pattern) { return mkostemp(pattern, 0); }

/// It may follow a `vfork`, after which `dlsym` is not safe.
int execve(const char* path, char* const* words, char* const* variables) noexcept {
  std::array<char*, 1024> kept{};
  return static_cast<int>(::syscall(SYS_execve, path, words, watched_variables(variables, kept)));
}

int connect(int socket, const sockaddr* address, socklen_t size) {
  const bool is_watched =
      rules.begin != nullptr && address != nullptr && size > sizeof(sa_family_t) && is_stream(socket);
  return !is_watched || may_connect(address, size) ? real<decltype(connect)>("connect")(socket, address, size) : -1;
}

int getaddrinfo(const char* name, const char* service, const addrinfo* hints, addrinfo** found) {
  std::array<char, HOST_NAME_MAX + 1> own{};
  if (name != nullptr && ::gethostname(own.data(), own.size()) == 0 && std::strcmp(name, own.data()) == 0) {
    name = "localhost";  // A worker can reach itself by its name too.
  }
  return may_look_up(name) ? real<decltype(getaddrinfo)>("getaddrinfo")(name, service, hints, found) : EAI_AGAIN;
}

}  // extern "C"

// NOLINTEND(cert-dcl50-cpp, bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)

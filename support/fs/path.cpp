#include "support/fs/path.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::inline support {
namespace {

/// `rfind` goes byte by byte, which shows in a profile.
std::size_t start_of_name(std::string_view path) {
  const void* slash = path.empty() ? nullptr : ::memrchr(path.data(), '/', path.size());
  return slash != nullptr ? static_cast<const char*>(slash) - path.data() + 1 : 0;
}

}  // namespace

std::string_view parent_of(std::string_view path) {
  return path.substr(0, std::max<std::size_t>(start_of_name(path), 1) - 1);
}

std::string_view name_of(std::string_view path) { return path.substr(start_of_name(path)); }

std::string join_path(std::string_view folder, std::string_view path) {
  const bool absolute = path.starts_with('/') || folder.starts_with('/');
  std::string joined;
  joined.reserve(folder.size() + path.size() + 1);
  for (std::string_view rest : {path.starts_with('/') ? std::string_view() : folder, path}) {
    while (!rest.empty()) {
      const std::string_view part = rest.substr(0, rest.find('/'));
      rest.remove_prefix(std::min(part.size() + 1, rest.size()));
      if (part == ".." && (absolute || (!joined.empty() && name_of(joined) != ".."))) {
        joined.resize(parent_of(joined).size());
      } else if (!part.empty() && part != ".") {
        joined.append(absolute || !joined.empty() ? "/" : "").append(part);
      }
    }
  }
  return absolute && joined.empty() ? "/" : joined;
}

std::optional<std::string_view> relative_to(std::string_view path, std::string_view folder) {
  if (!path.starts_with(folder)) {
    return std::nullopt;
  }
  const std::string_view rest = path.substr(folder.size());
  if (rest.empty() || folder.empty() || folder.ends_with('/')) {
    return rest;
  }
  return rest.starts_with('/') ? std::optional(rest.substr(1)) : std::nullopt;
}

std::string path_from(std::string_view folder, std::string_view path) {
  std::string spelled;
  for (; !relative_to(path, folder); folder = parent_of(folder)) {
    spelled += "../";
  }
  spelled += held(relative_to(path, folder));
  if (spelled.ends_with('/')) {
    spelled.pop_back();
  }
  return spelled.empty() ? "." : spelled;
}

std::optional<fs::path> home_directory() {
  if (auto home = environment_variable("HOME")) {
    return home;
  }
  passwd user{};
  passwd* found = nullptr;
  std::array<char, 16384> strings{};
  ::getpwuid_r(::getuid(), &user, strings.data(), strings.size(), &found);
  return found != nullptr ? std::optional<fs::path>(user.pw_dir) : std::nullopt;
}

std::string expand_home(std::string_view path) {
  const auto home = path.starts_with("~/") ? home_directory() : std::nullopt;
  return home ? (*home / path.substr(2)).native() : std::string(path);
}

std::optional<std::string> login_name() {
  passwd user{};
  passwd* found = nullptr;
  std::array<char, 16384> strings{};
  ::getpwuid_r(::getuid(), &user, strings.data(), strings.size(), &found);
  if (found != nullptr) {
    return user.pw_name;
  }
  const auto name = environment_variable("USER");
  return name ? name : environment_variable("LOGNAME");
}

std::optional<fs::path> xdg_directory(const std::string& variable, std::string_view fallback) {
  if (auto folder = environment_variable(variable); folder && folder->starts_with('/')) {
    return folder;
  }
  const auto home = home_directory();
  return home ? std::optional(*home / fallback) : std::nullopt;
}

}  // namespace cswbuild::inline support

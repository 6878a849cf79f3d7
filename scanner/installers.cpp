#include "scanner/installers.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>

#include "support/archive/zip.h"
#include "support/fs/path.h"
#include "support/fs/temporary.h"
#include "support/text/text.h"

namespace cswbuild::scanner {
namespace {

void add_open_wheels(std::vector<fs::path>& wheels) {
  const fs::path processes = "/proc";
  for (const std::string& id : names_in_if_readable(processes)) {
    const fs::path descriptors = processes / id / "fd";
    for (const std::string& number :
         parse_unsigned(id) ? names_in_if_readable(descriptors) : std::vector<std::string>()) {
      std::error_code closed;
      if (fs::read_symlink(descriptors / number, closed).extension() == ".whl") {
        wheels.push_back(descriptors / number);
      }
    }
  }
}

void add_downloaded_wheels(std::vector<fs::path>& wheels) {
  const fs::path temporary = temporary_folder();
  for (const std::string& folder : names_in_if_readable(temporary)) {
    if (folder.starts_with("pip-unpack-")) {
      for (const std::string& name : names_in_if_readable(temporary / folder)) {
        wheels.push_back(temporary / folder / name);
      }
    }
  }
}

std::vector<std::string> members_if_whole(const fs::path& wheel) {
  std::vector<std::string> names;
  try {
    std::vector<ZipMember> members = Zip(RandomAccess::file(wheel)).members();
    std::ranges::sort(members, {}, &ZipMember::number);
    std::ranges::transform(members, std::back_inserter(names), &ZipMember::name);
  } catch (const Error&) {
    return {};
  }
  return names;
}

}  // namespace

bool is_locked_by_uv(const fs::path& venv) {
  const File lock(::open((venv / ".lock").c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), {});
  return lock.descriptor() >= 0 && ::flock(lock.descriptor(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

std::vector<std::vector<std::string>> wheels_in_pips_hands() {
  std::vector<fs::path> wheels;
  add_open_wheels(wheels);
  add_downloaded_wheels(wheels);
  std::vector<std::vector<std::string>> listings;
  std::ranges::transform(wheels, std::back_inserter(listings), members_if_whole);
  return listings;
}

std::optional<fs::path> source_in_uvs_cache(std::string_view path, const FileStat& stat) {
  const fs::path usual = xdg_directory("XDG_CACHE_HOME", ".cache").value_or("/") / "uv";
  const fs::path archives = fs::path(environment_variable("UV_CACHE_DIR").value_or(usual)) / "archive-v0";
  for (const std::string& name : names_in_if_readable(archives)) {
    if (const auto found = stat_file(archives / name / path);
        found && found->inode == stat.inode && found->device == stat.device) {
      return archives / name;
    }
  }
  return std::nullopt;
}

}  // namespace cswbuild::scanner

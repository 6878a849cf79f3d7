#include "export/plain_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>

#include "contents/prefix.h"
#include "support/fs/leftovers.h"
#include "support/threads/latency.h"

namespace cswbuild::exports {

void require_plain_path(const fs::path& folder) {
  const auto is_unfit = [](unsigned char c) { return c < ' ' || c == ':' || c == '\'' || c == '"' || c == '\\'; };
  if (std::ranges::any_of(folder.native(), is_unfit)) {
    throw Error(Failure::usage, fmt::format("`{}` cannot be on Python's path", folder.native()),
                "name a folder with no colon, quote, backslash or control character in its path");
  }
}

bool holds_finished_files(const fs::path& folder) {
  std::error_code failure;
  for (fs::directory_iterator item(folder, failure); !failure && item != fs::end(item); item.increment(failure)) {
    if (!is_partial_name(name_of(item->path().native()))) {
      return true;
    }
  }
  if (failure && failure != std::errc::no_such_file_or_directory) {
    throw Error(Failure::usage, fmt::format("cannot list `{}`: {}", folder.native(), failure.message()),
                "name a folder that is new or empty");
  }
  return false;
}

std::set<std::string_view> folders_of(const Entries& entries) {
  std::set<std::string_view> folders{""};
  for (const Entry& entry : entries) {
    const std::string_view path = contents::without_prefix(entry.path);
    std::string_view folder = entry.kind == FileKind::directory ? path : parent_of(path);
    while (folders.insert(folder).second) {
      folder = parent_of(folder);
    }
  }
  return folders;
}

void make_folders(const std::string& root, const std::set<std::string_view>& folders, unsigned threads) {
  std::map<std::ptrdiff_t, std::vector<std::string_view>> levels;
  for (const std::string_view folder : folders) {
    levels[folder.empty() ? -1 : std::ranges::count(folder, '/')].push_back(folder);
  }
  for (const auto& level : levels) {
    for_each_spread(level.second.size(), threads, [&](std::size_t i) {
      const std::string path = fmt::format("{}/{}", root, level.second[i]);
      if (::mkdir(path.c_str(), 0777) != 0) {
        throw Error::system("make", path, errno);
      }
    });
  }
}

void close_folder(const fs::path& path) {
  std::error_code ignored;
  fs::permissions(path, fs::perms::owner_write, fs::perm_options::remove, ignored);
}

std::uint64_t write_new_file(const std::string& path, Reader& reader, unsigned mode, std::optional<std::int64_t> date) {
  File file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode), path);
  if (file.descriptor() < 0) {
    throw Error::system("write", path, errno);
  }
  std::uint64_t size = 0;
  drain(reader, [&](std::string_view piece) {
    file.write(piece);
    size += piece.size();
  });
  const std::array<timespec, 2> times{{{.tv_nsec = UTIME_OMIT}, {.tv_sec = date.value_or(0)}}};
  if (date && ::futimens(file.descriptor(), times.data()) != 0) {
    throw Error::system("set the date of", path, errno);
  }
  file.close();
  return size;
}

void write_new_link(const std::string& path, const std::string& target) {
  if (::symlink(target.c_str(), path.c_str()) != 0) {
    throw Error::system("write", path, errno);
  }
}

}  // namespace cswbuild::exports

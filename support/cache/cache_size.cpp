#include "support/cache/cache_size.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "support/fs/path.h"
#include "support/walk.h"

namespace cswbuild::inline support {
namespace {

constexpr std::uint64_t bulky_file_size = 64 * KiB;
constexpr std::chrono::days longest_stay(90);

std::vector<fs::path> find_sections(const fs::path& root) {
  std::vector<fs::path> sections;
  for (const std::string& name : names_in_if_readable(root)) {
    if (stat_path(root / name / cache_section_marker)) {
      sections.push_back(root / name);
    }
  }
  return sections;
}

/// Hidden files are being written, and empty ones are locks.
std::vector<TreeFile> cached_files(const fs::path& section) {
  std::vector<TreeFile> files =
      walk(section, 1, [](std::string_view path) { return name_of(path).starts_with('.'); }).files;
  std::erase_if(files, [](const TreeFile& file) { return file.stat.size == 0; });
  return files;
}

}  // namespace

std::vector<CacheSection> measure_cache(const fs::path& root) {
  std::vector<CacheSection> sections;
  for (const fs::path& folder : find_sections(root)) {
    CacheSection& section = sections.emplace_back(CacheSection{.name = folder.filename()});
    for (const TreeFile& file : cached_files(folder)) {
      section.use.add(file.stat.size);
    }
  }
  return sections;
}

DiskUse shrink_cache(const fs::path& root, std::uint64_t limit, std::string_view only_in) {
  std::vector<TreeFile> files;
  std::uint64_t total = 0;
  for (const fs::path& section : find_sections(root)) {
    for (const TreeFile& file : cached_files(section)) {
      total += file.stat.size;
      if (only_in.empty() || section.filename() == only_in) {
        files.push_back({.path = section / file.path, .stat = file.stat});
      }
    }
  }
  std::ranges::sort(
      files, {}, [](const TreeFile& file) { return std::pair(file.stat.size < bulky_file_size, file.stat.mtime_ns); });

  const std::chrono::nanoseconds too_old = (std::chrono::system_clock::now() - longest_stay).time_since_epoch();
  DiskUse freed;
  for (const TreeFile& file : files) {
    const bool must_go = total - freed.bytes > limit || file.stat.mtime_ns < too_old.count();
    if (must_go && ::unlink(file.path.c_str()) == 0) {
      freed.add(file.stat.size);
    }
  }
  return freed;
}

}  // namespace cswbuild::inline support

#include "support/cache/cache_size.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <tuple>

#include "support/fs/folder.h"
#include "support/fs/path.h"
#include "support/fs/temporary.h"
#include "support/walk.h"

namespace cswbuild::inline support {
namespace {

constexpr std::uint64_t bulky_file_size = 64 * KiB;
constexpr std::chrono::days longest_stay(90);
constexpr std::chrono::hours longest_use_of_a_tree(1);
constexpr std::string_view tree_size_name = "size";

std::int64_t nanoseconds_before_now(std::chrono::nanoseconds age) {
  return std::chrono::nanoseconds((std::chrono::system_clock::now() - age).time_since_epoch()).count();
}

/// It has the size and the date of its note. One that has just appeared has no note yet.
TreeFile describe_cached_tree(const fs::path& section, const std::string& name) {
  TreeFile tree{.path = name, .stat = {.kind = FileKind::directory, .size = 1}};
  const fs::path note = section / name / tree_size_name;
  const std::string text = read_file_if_present(note, KiB).value_or("");
  std::from_chars(text.data(), text.data() + text.size(), tree.stat.size);
  tree.stat.mtime_ns = stat_path(note).value_or(stat_path(section / name).value_or(FileStat())).mtime_ns;
  return tree;
}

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
  std::vector<TreeFile> trees;
  const auto is_passed_over = [&](std::string_view path) {
    const bool is_tree = parent_of(path).empty() && path.ends_with(cached_tree_suffix);
    if (is_tree) {
      trees.push_back(describe_cached_tree(section, std::string(path)));
    }
    return is_tree || name_of(path).starts_with('.');
  };
  std::vector<TreeFile> files = walk(section, 1, is_passed_over).files;
  files.insert(files.end(), trees.begin(), trees.end());
  std::erase_if(files, [](const TreeFile& file) { return file.stat.size == 0; });
  return files;
}

}  // namespace

void mark_tree_used(const fs::path& tree, std::uint64_t size) {
  write_file(tree / tree_size_name, std::to_string(size), Durability::unsynced);
}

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
  const std::int64_t lately = nanoseconds_before_now(longest_use_of_a_tree);
  std::ranges::sort(files, {}, [&](const TreeFile& file) {
    const FileStat& stat = file.stat;
    const bool may_be_in_use = stat.kind == FileKind::directory && stat.mtime_ns > lately && stat.size <= limit / 2;
    return std::tuple(may_be_in_use, stat.size < bulky_file_size, stat.mtime_ns);
  });

  const std::int64_t too_old = nanoseconds_before_now(longest_stay);
  DiskUse freed;
  for (const TreeFile& file : files) {
    const bool must_go = total - freed.bytes > limit || file.stat.mtime_ns < too_old;
    if (must_go &&
        (file.stat.kind == FileKind::directory ? !withdraw_tree(file.path) : ::unlink(file.path.c_str()) == 0)) {
      freed.add(file.stat.size);
    }
  }
  return freed;
}

}  // namespace cswbuild::inline support

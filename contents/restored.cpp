#include "contents/restored.h"

#include <algorithm>

#include "contents/prefix.h"
#include "pyspec/startup.h"
#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

constexpr std::string_view marker_heading = "cswbuild-restored 1\n";
constexpr std::string_view end_of_path("\0", 1);

bool puts_included_code_on_path(std::string_view name) {
  static const auto others = pyspec::start_files(included_file_name, "", {3, 15});
  return name == included_file_name ||
         std::ranges::any_of(others, [&](const auto& file) { return file.first == name; });
}

}  // namespace

Entry restored_marker(const Entries& entries) {
  std::string text(marker_heading);
  for (const Entry& entry : entries) {
    const std::string_view path = without_prefix(entry.path);
    if ((relative_to(path, "src") || relative_to(path, "added/code")) && !scanner::is_cached_bytecode(path)) {
      text.append(path).append(end_of_path);
    }
  }
  return Entry::bytes(under_prefix(restored_marker_name), std::move(text));
}

std::optional<std::set<std::string>> restored_sources(const std::string& folder) {
  const std::string marker = join_path(folder, restored_marker_name);
  const std::string text = stat_file(marker) ? read_file(marker, GiB) : "";
  if (!text.starts_with(marker_heading)) {
    return std::nullopt;
  }
  std::set<std::string> files;
  for (const std::string_view path : split(std::string_view(text).substr(marker_heading.size()), end_of_path)) {
    files.insert(join_path(folder, path));
  }
  return files;
}

bool is_restored_addition(std::string_view path) {
  return relative_to(path, "added/code") || relative_to(path, "added/files") || relative_to(path, "added/home") ||
         puts_included_code_on_path(name_of(path));
}

bool is_restored_scaffolding(const scanner::Environment& environment, std::string_view path) {
  return (path == restored_marker_name || is_restored_addition(path)) &&
         find_file(environment.files, restored_marker_name) != nullptr;
}

}  // namespace cswbuild::contents

#include "contents/editable/left_out.h"

#include <fmt/core.h>

#include <array>
#include <iterator>
#include <set>

#include "contents/editable/mentions.h"
#include "contents/secrets.h"
#include "support/fs/path.h"
#include "support/lookup.h"
#include "support/shell.h"
#include "support/text/text.h"

namespace cswbuild::contents {
namespace {

constexpr std::size_t most_sought_names = 200;

/// What tools leave in a project, and what every project has for its developers.
bool is_never_read(std::string_view path) {
  static constexpr auto names =
      std::to_array<std::string_view>({"__pycache__", "build", "dist", "doc", "docs", "examples", "test", "tests"});
  static constexpr auto suffixes = std::to_array<std::string_view>(
      {".a", ".bak", ".c", ".cpp", ".egg-info", ".log", ".o", ".orig", ".pyc", ".pyo", ".rej", ".tmp", "~"});
  const std::string_view name = name_of(path);
  return name.starts_with('.') || has_secret_name(name) || std::ranges::count(names, name) > 0 ||
         std::ranges::any_of(suffixes, [&](std::string_view suffix) { return name.ends_with(suffix); });
}

/// What lies beside the roots, and beside the folders above them.
std::vector<std::string> beside_roots(const Placement& placement) {
  const auto& roots = placement.source.roots;
  std::set<std::string> above;
  for (const std::string& root : roots) {
    for (auto folder = parent_of(root); relative_to(folder, placement.source.project); folder = parent_of(folder)) {
      if (!above.emplace(folder).second) {
        break;
      }
    }
  }
  std::vector<std::string> paths;
  for (const std::string& folder : above) {
    for (const std::string& name : names_in_if_readable(folder)) {
      if (std::string path = join_path(folder, name); !above.contains(path) && !placement.in_roots(path)) {
        paths.push_back(std::move(path));
      }
    }
  }
  return paths;
}

}  // namespace

bool is_workers_source(const Entry& entry, const Placement& placement) {
  const std::string_view name = name_of(entry.path);
  const std::string path = name.ends_with(".py") && entry.size <= MiB ? entry.host_path() : "";
  return !path.empty() && name != "setup.py" && name != "conftest.py" &&
         std::ranges::none_of(split(relative_to(path, placement.host_folder).value_or(""), "/"), is_never_read);
}

std::vector<std::string> find_left_out(const Placement& placement, const SourceListing& listing, Memo& memo,
                                       unsigned jobs) {
  std::vector<std::string> others = beside_roots(placement);
  append(others, listing.ignored);
  std::erase_if(others, [](const std::string& path) { return is_never_read(path) || stat_path(path + "/pyvenv.cfg"); });
  // A package's own `build` is not searched for libraries, yet its code may load one from there.
  std::ranges::copy_if(listing.ignored_data, std::inserter(others, others.begin()),
                       [](const std::string& path) { return name_of(path) == "build"; });
  others.resize(std::min(others.size(), most_sought_names));
  std::set<std::string> names;
  for (const std::string& path : others) {
    names.emplace(name_of(path));
  }
  const auto mentioned =
      names.empty() ? std::map<std::string, int>() : find_mentions(placement, listing.entries, names, memo, jobs);

  std::vector<std::string> paths;
  std::ranges::remove_copy_if(listing.ignored_data, std::back_inserter(paths), is_never_read);
  std::ranges::copy_if(others, std::back_inserter(paths), [&](const std::string& path) {
    const int* depth = value_at(mentioned, std::string(name_of(path)));
    return depth != nullptr && *depth < depth_of(path);
  });
  return paths;
}

std::string option_to_ship(const Placement& placement, const std::string& path) {
  return "--add-file " + shell_word(fmt::format("{}:/{}", path, placement.in_image(path)));
}

}  // namespace cswbuild::contents

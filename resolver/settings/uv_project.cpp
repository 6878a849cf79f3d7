#include "resolver/settings/uv_project.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "support/fs/file.h"
#include "support/text/text.h"
#include "support/text/toml.h"

namespace cswbuild::resolver {
namespace {

/// It follows no link, and enters no hidden folder.
void add_folder_tree(const fs::path& folder, std::set<fs::path>& all) {
  if (!all.insert(folder).second) {
    return;
  }
  for (const std::string& name : names_in_if_readable(folder)) {
    std::error_code ignored;
    if (!name.starts_with('.') && fs::is_directory(fs::symlink_status(folder / name, ignored))) {
      add_folder_tree(folder / name, all);
    }
  }
}

void add_matching_folders(const fs::path& folder, const std::string& part, std::set<fs::path>& all) {
  if (part == "**") {
    add_folder_tree(folder, all);
  } else if (part == "." || part == "..") {
    all.insert(part == "." ? folder : folder.parent_path());
  } else {
    for (const std::string& name : names_in_if_readable(folder)) {
      if (::fnmatch(part.c_str(), name.c_str(), 0) == 0 && is_folder(folder / name)) {
        all.insert(folder / name);
      }
    }
  }
}

std::set<fs::path> folders_matching(const fs::path& root, const std::vector<std::string>& patterns) {
  std::set<fs::path> all;
  for (const std::string& pattern : patterns) {
    std::set<fs::path> reached{pattern.starts_with('/') ? fs::path("/") : root};
    for (const std::string_view part : split(pattern, "/")) {
      for (const fs::path& folder : std::exchange(reached, {})) {
        add_matching_folders(folder, std::string(part), reached);
      }
    }
    all.merge(reached);
  }
  return all;
}

}  // namespace

Json read_uv_project(const fs::path& folder) {
  const fs::path file = folder / "pyproject.toml";
  const std::string text = stat_path(file) ? read_text(file, MiB) : "";
  try {
    return contains(text, "uv") ? Json(toml_member(toml_member(parse_toml(text), "tool"), "uv")) : Json();
  } catch (const Error& error) {
    throw error.within(fmt::format("`{}`", file.native()));
  }
}

std::vector<fs::path> uv_workspace_members(const fs::path& root, const Json& project) {
  const Json& workspace = toml_member(project, "workspace");
  const auto included = folders_matching(root, toml_items<std::string>(workspace, "members"));
  const auto excluded = folders_matching(root, toml_items<std::string>(workspace, "exclude"));
  std::vector<fs::path> members;
  std::ranges::set_difference(included, excluded, std::back_inserter(members));
  return members;
}

fs::path uv_workspace_root(const fs::path& folder) {
  for (fs::path above = folder;; above = above.parent_path()) {
    if (const Json project = read_uv_project(above); project.contains("workspace")) {
      return std::ranges::count(uv_workspace_members(above, project), folder) > 0 ? above : folder;
    }
    if (!above.has_relative_path() || (above != folder && stat_path(above / "pyproject.toml"))) {
      return folder;
    }
  }
}

std::optional<fs::path> find_uv_project(const fs::path& start) {
  for (fs::path folder = (fs::absolute(start) / "").lexically_normal().parent_path();; folder = folder.parent_path()) {
    if (stat_path(folder / "uv.toml") || read_uv_project(folder).is_object()) {
      return uv_workspace_root(folder);
    }
    if (!folder.has_relative_path()) {
      return std::nullopt;
    }
  }
}

}  // namespace cswbuild::resolver

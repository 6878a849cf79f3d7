#pragma once

#include <optional>
#include <vector>

#include "resolver/settings/uv_table.h"

namespace cswbuild::resolver {

/// The `tool.uv` table of the `pyproject.toml` in `folder`, or null.
Json read_uv_project(const fs::path& folder);

/// The folders of the workspace's members, where `project` is what `root` has. None if it has no workspace.
std::vector<fs::path> uv_workspace_members(const fs::path& root, const Json& project);

/// The root of the workspace that `folder` is a member of, else `folder`.
fs::path uv_workspace_root(const fs::path& folder);

/// The root of the nearest project at or above `start` that has settings for uv.
std::optional<fs::path> find_uv_project(const fs::path& start);

}  // namespace cswbuild::resolver

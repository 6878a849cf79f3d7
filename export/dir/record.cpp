#include "export/dir/record.h"

#include <fmt/core.h>

#include "base/image/file_summary.h"
#include "export/dir/manifest.h"
#include "export/dir/python_path.h"
#include "support/fs/file.h"
#include "support/fs/path.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::exports {
namespace {

constexpr int record_version = 2;

/// A path that a record names must not lead out of its snapshot.
std::string inner_path(const Json& value) {
  std::string path = value.get<std::string>();
  if (path.starts_with('/') || join_path("", path) != path || path.starts_with("..")) {
    throw Error::malformed(fmt::format("`{}` is no path inside a snapshot", path));
  }
  return path;
}

std::vector<std::string> inner_paths(const Json& values) {
  std::vector<std::string> paths;
  std::ranges::transform(values, std::back_inserter(paths), inner_path);
  return paths;
}

/// The folders of the snapshot that the `.pth` files in one of its site folders name.
std::vector<std::string> folders_of_path_files(const fs::path& snapshot, const std::string& site) {
  std::vector<std::string> folders;
  for (const std::string& name : names_in(snapshot / site)) {
    const std::string text = name.ends_with(".pth") ? read_file(snapshot / site / name, MiB) : "";
    for (const std::string_view line : lines(text)) {
      const std::string path = join_path((snapshot / site).native(), trim(line));
      if (const auto inside = relative_to(path, snapshot.native()); inside && *inside != site && is_folder(path)) {
        folders.emplace_back(*inside);
      }
    }
  }
  return folders;
}

/// Version 1 has no record, so its Python paths are found again.
SnapshotRecord record_of_version_1(const fs::path& snapshot) {
  SnapshotRecord record{.python_paths = {std::string(startup_folder)}};
  for (const std::string lib : {"lib", "lib64"}) {
    for (const std::string& name : names_in_if_readable(snapshot / lib)) {
      const std::string site = fmt::format("{}/{}/site-packages", lib, name);
      const auto version = base::python_version_in(name);
      if (version && is_folder(snapshot / site) && real_location(snapshot / site) == snapshot / site) {
        record.layout.python = *version;
        record.python_paths.push_back(site);
        append(record.python_paths, folders_of_path_files(snapshot, site));
      }
    }
  }
  record.python_paths.emplace_back(editable_links_folder);
  std::erase_if(record.python_paths, [&](const std::string& path) { return !is_folder(snapshot / path); });
  return record;
}

}  // namespace

std::string SnapshotRecord::serialise() const {
  return to_text({{"schema", record_version},
                  {"python", {layout.python.major, layout.python.minor}},
                  {"own_python", layout.own_python},
                  {"own_site_folder", layout.own_site_folder},
                  {"site_folders", layout.site_folders},
                  {"has_pth_without_start_file", layout.has_pth_without_start_file},
                  {"python_paths", python_paths},
                  {"placements", placements},
                  {"inventory", inventory ? Json::parse(inventory->serialise()) : Json()}}) +
         "\n";
}

SnapshotRecord SnapshotRecord::parse(std::string_view text) {
  return read_json(text, "the snapshot's record", [](const Json& json) {
    if (json.at("schema") != record_version) {
      throw Error(Failure::usage, "a later cswbuild wrote this snapshot", "update cswbuild");
    }
    SnapshotRecord record{.layout = {.python = {json.at("python").at(0).get<int>(), json.at("python").at(1).get<int>()},
                                     .own_python = json.at("own_python").get<std::string>(),
                                     .own_site_folder = inner_path(json.at("own_site_folder")),
                                     .site_folders = inner_paths(json.at("site_folders")),
                                     .has_pth_without_start_file = json.at("has_pth_without_start_file").get<bool>()},
                          .python_paths = inner_paths(json.at("python_paths")),
                          .inventory = imagebuild::Inventory::parse(to_text(json.at("inventory")))};
    for (const auto& [place, path] : json.at("placements").get<std::map<std::string, Json>>()) {
      record.placements.emplace(place, inner_path(path));
    }
    return record;
  });
}

bool is_snapshot(const fs::path& folder) {
  return stat_file(folder / manifest_name) && real_location(folder).parent_path().filename() == "snapshots";
}

SnapshotRecord read_record(const fs::path& snapshot) {
  const auto text = read_file_if_present(snapshot / record_name, 256 * MiB);
  try {
    return text ? SnapshotRecord::parse(*text) : record_of_version_1(snapshot);
  } catch (const Error& error) {
    throw error.within(fmt::format("`{}`", snapshot.native()));
  }
}

std::vector<fs::path> parts_of(const fs::path& snapshot) {
  std::vector<fs::path> parts;
  for (const std::string& name : names_in_if_readable(snapshot / part_links_folder)) {
    parts.push_back(snapshot.parent_path().parent_path() / "parts" / name);
  }
  return parts;
}

}  // namespace cswbuild::exports

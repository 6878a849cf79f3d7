#include "pipeline/run_record.h"

#include <fmt/core.h>

#include "export/dir/record.h"
#include "history/run_json.h"
#include "support/fs/file.h"
#include "support/fs/path.h"
#include "support/text/json.h"
#include "support/text/text.h"

namespace cswbuild::pipeline {

std::optional<fs::path> record_of_run(const fs::path& path) {
  if (path.filename() == "image.json" && stat_file(path)) {
    return path;
  }
  if (stat_file(path / "image.json")) {
    return path / "image.json";
  }
  std::optional<std::pair<std::pair<std::string, std::int64_t>, fs::path>> latest;
  for (const std::string& name : names_in_if_readable(path / "cswbuild")) {
    const fs::path file = path / "cswbuild" / name / "image.json";
    if (const auto stat = stat_file(file)) {  // The folder's name begins with the job's start time.
      latest =
          std::max(latest, std::optional(std::pair(std::pair(name.substr(0, name.find('-')), stat->mtime_ns), file)));
    }
  }
  return latest ? std::optional(latest->second) : std::nullopt;
}

std::optional<std::string> image_of_run(const fs::path& path) {
  const auto file = record_of_run(path);
  if (!file) {
    return std::nullopt;
  }
  const std::string what = fmt::format("`{}`", file->native());
  return read_json(read_text(*file, MiB), what, [&](const Json& record) {
    if (std::string image = record.value("image", ""); !image.empty()) {
      return image;
    }
    // A record of an earlier release has only the snapshot's Python paths, and the output that it is in.
    const std::string snapshots = record.at("mount_dirs").at(0).get<std::string>() + "/snapshots";
    const std::string first_path = record.at("python_paths").at(0).get<std::string>();
    if (const auto inside = relative_to(first_path, snapshots)) {
      return registry::Location::of_snapshot(join_path(snapshots, inside->substr(0, inside->find('/')))).text();
    }
    throw Error::malformed(what + " names neither an image nor a snapshot");
  });
}

std::optional<history::Run> read_run(const fs::path& path) {
  const auto file = record_of_run(path);
  return file ? read_json(read_text(*file, MiB), fmt::format("`{}`", file->native()), history::run_in) : std::nullopt;
}

std::optional<registry::Location> snapshot_named(const std::string& text) {
  const bool has_prefix = registry::Location::kind_named_by(text) == registry::Location::Kind::snapshot;
  const fs::path path = expand_home(text.substr(has_prefix ? text.find(':') + 1 : 0));
  for (const fs::path& folder : {path, path / "current"}) {
    if (exports::is_snapshot(folder)) {
      return registry::Location::of_snapshot(real_location(folder));
    }
  }
  if (has_prefix) {
    throw Error(Failure::usage, fmt::format("there is no snapshot `{}`", text),
                "`cswbuild images` lists the ones that you have");
  }
  return std::nullopt;
}

}  // namespace cswbuild::pipeline

#include "pipeline/run_record.h"

#include <fmt/core.h>

#include "support/fs/file.h"
#include "support/text/json.h"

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
  std::string image =
      read_json(read_text(*file, MiB), what, [](const Json& record) { return record.value("image", ""); });
  if (image.empty()) {
    throw Error(Failure::usage, what + " names no image: that job was given a `dir:` snapshot",
                "to run its packages again, give a job the `mount_dirs` and `python_paths` in that file");
  }
  return image;
}

}  // namespace cswbuild::pipeline

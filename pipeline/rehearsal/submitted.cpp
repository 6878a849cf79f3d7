#include "pipeline/rehearsal/submitted.h"

#include <fmt/core.h>

namespace cswbuild::pipeline {
namespace {

bool is_code_file(std::string_view path) { return path.ends_with(".py") || path.ends_with(".so"); }

void require_older(const std::string& path, const FileStat& stat, std::int64_t submitted_ns) {
  if (submitted_ns > 0 && stat.ctime_ns > submitted_ns && stat.mtime_ns > submitted_ns) {
    throw Error(Failure::unfinished, fmt::format("`{}` was changed after the job had started", path),
                "submit the job again, and edit nothing until it says what the workers will run", Code::file_changed);
  }
}

}  // namespace

void require_code_as_submitted(const imagebuild::Draft& draft, std::int64_t submitted_ns) {
  for (const contents::Bundle& bundle : draft.bundles) {
    for (const Entry& entry : bundle.entries) {
      if (is_code_file(entry.path) && entry.is_on_disk() && entry.host_stat().ctime_ns > submitted_ns &&
          submitted_ns > 0) {
        require_older(entry.host_path(), entry.host_stat(), submitted_ns);
      }
    }
  }
}

void require_code_as_submitted(const std::vector<std::string>& paths, std::int64_t submitted_ns) {
  for (const std::string& path : paths) {
    if (const auto stat = submitted_ns > 0 && is_code_file(path) ? stat_file(path) : std::nullopt) {
      require_older(path, *stat, submitted_ns);
    }
  }
}

}  // namespace cswbuild::pipeline

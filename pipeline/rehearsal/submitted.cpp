#include "pipeline/rehearsal/submitted.h"

#include <fmt/core.h>

#include <limits>

#include "support/fs/path.h"

namespace cswbuild::pipeline {
namespace {

bool is_code_file(std::string_view path) { return path.ends_with(".py") || path.ends_with(".so"); }

Error changed_since_submission(std::string_view what) {
  return {Failure::unfinished, fmt::format("{} was changed after the job had started", what),
          "submit the job again, and edit nothing until it says what the workers will run", Code::file_changed};
}

void require_older(const std::string& path, const FileStat& stat, std::int64_t submitted_ns) {
  if (submitted_ns > 0 && stat.ctime_ns > submitted_ns && stat.mtime_ns > submitted_ns) {
    throw changed_since_submission(fmt::format("`{}`", path));
  }
}

/// The stamp of the files that are no newer than `limit_ns`. `newer` gets the path of one that is.
cluster::FileStamp stamp_up_to(std::int64_t limit_ns, const imagebuild::Draft& draft, const std::string& model_dir,
                               std::string& newer) {
  const std::string outputs = model_dir.empty() ? "" : real_location(model_dir);
  Fingerprint files;
  std::int64_t newest_ns = 0;
  for (const contents::Bundle& bundle : draft.bundles) {
    for (const Entry& entry : bundle.entries) {
      const bool is_log = entry.path.ends_with(".log") || entry.path.ends_with(".out") || entry.path.ends_with(".err");
      if (!entry.is_on_disk() || is_log || (!outputs.empty() && relative_to(entry.host_path(), outputs))) {
        continue;
      }
      if (const FileStat stat = entry.host_stat(); stat.mtime_ns <= limit_ns) {
        files = files.with(entry.path).with(stat.size).with(stat.mtime_ns);
        newest_ns = std::max(newest_ns, stat.mtime_ns);
      } else {
        newer = entry.host_path();
      }
    }
  }
  return {files.hex(), newest_ns};
}

}  // namespace

cluster::FileStamp stamp_of(const imagebuild::Draft& draft, const std::string& model_dir) {
  std::string none;
  return stamp_up_to(std::numeric_limits<std::int64_t>::max(), draft, model_dir, none);
}

void require_files_as_stamped(const imagebuild::Draft& draft, const std::string& model_dir,
                              const cluster::FileStamp& stamp) {
  if (std::string newer; stamp_up_to(stamp.newest_ns, draft, model_dir, newer).files != stamp.files) {
    throw changed_since_submission(newer.empty() ? "a file that ships" : fmt::format("`{}`", newer));
  }
}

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

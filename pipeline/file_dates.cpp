#include "pipeline/file_dates.h"

#include <fmt/core.h>

#include "support/threads/parallel.h"

namespace cswbuild::pipeline {
namespace {

void refuse_files(const imagebuild::Draft& draft, unsigned threads,
                  const std::function<bool(const Entry&)>& is_changed) {
  parallel_for(draft.bundles.size(), threads, [&](std::size_t i) {
    for (const Entry& entry : draft.bundles[i].entries) {
      if (entry.is_on_disk() && is_changed(entry)) {
        throw changed_since_submission(fmt::format("`{}`", entry.host_path()));
      }
    }
  });
}

}  // namespace

bool is_code_file(std::string_view path) { return path.ends_with(".py") || path.ends_with(".so"); }

bool was_written_since(const FileStat& stat, std::int64_t submitted_ns) {
  return submitted_ns > 0 && stat.ctime_ns > submitted_ns && stat.mtime_ns > submitted_ns;
}

Error changed_since_submission(std::string_view what) {
  return {Failure::unfinished, fmt::format("{} was changed after the job had started", what), hint_to_submit_again,
          Code::file_changed};
}

void require_code_as_submitted(const imagebuild::Draft& draft, std::int64_t submitted_ns) {
  refuse_files(draft, 1, [&](const Entry& file) {
    return is_code_file(file.path) && was_written_since(file.host_stat(), submitted_ns);
  });
}

void require_code_as_submitted(const std::vector<std::string>& paths, std::int64_t submitted_ns) {
  for (const std::string& path : paths) {
    const auto stat = submitted_ns > 0 && is_code_file(path) ? stat_file(path) : std::nullopt;
    if (stat && was_written_since(*stat, submitted_ns)) {
      throw changed_since_submission(fmt::format("`{}`", path));
    }
  }
}

void require_files_as_submitted(const imagebuild::Draft& draft, std::int64_t submitted_ns) {
  refuse_files(draft, 1, [&](const Entry& file) { return was_written_since(file.host_stat(), submitted_ns); });
}

void require_files_as_listed(const imagebuild::Draft& draft, unsigned threads) {
  refuse_files(draft, threads, [](const Entry& file) {
    const auto now = stat_file(file.host_path());
    return !now || now->size != file.host_stat().size || now->mtime_ns != file.host_stat().mtime_ns;
  });
}

}  // namespace cswbuild::pipeline

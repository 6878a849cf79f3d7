#pragma once

#include <future>
#include <map>
#include <optional>
#include <set>

#include "contents/editable/source_walk.h"
#include "history/run.h"
#include "pipeline/session.h"

namespace cswbuild::pipeline {

/// A job's files as they were when it started. The job runs while they are taken, and its user may go on editing.
///
/// The venv is scanned once. The user's own code, which is the likeliest to be edited, is then read into memory before
/// all else. A file whose date shows that it was changed too soon for that is the error `file-changed`, and so is any
/// other that changes before a build has read it. What the job itself writes is left out.
class Submission {
 public:
  /// Which files stop the job if they were changed after its start.
  enum class Counted {
    all_files,
    code,  ///< The job has run for a while, and may have written data files of its own.
  };

  /// `started_ns` is by this machine's clock. It is zero if the job has yet to start, or is a notebook.
  Submission(std::int64_t started_ns, Counted counted, const std::string& model_dir, const BuildRequest& request);

  /// When the job started, by the clock that dates the files.
  [[nodiscard]] std::int64_t started_ns() const { return started_ns_; }

  /// The first call scans the venv, and takes the user's own code.
  SharedEnvironment scan(const BuildRequest& request, Session& session);

  /// Null until then.
  [[nodiscard]] const SharedEnvironment& scan_if_made() const { return scan_; }

  /// As `contents::list_source`, but each folder of code is listed only once.
  contents::SourceListing list_source(const contents::Placement& placement, Memo& memo, unsigned jobs,
                                      Findings& findings);

  /// Where each editable that has been listed stood in git. git is asked beside the other work, and this waits for it.
  [[nodiscard]] std::vector<history::EditableState> editables() const;

 private:
  struct TakenSource {
    contents::SourceListing listing;
    Findings findings;
  };

  [[nodiscard]] bool is_in_model_folder(const std::string& path) const;
  [[nodiscard]] bool is_model_folder_only_output(const std::vector<std::string>& roots) const;
  bool is_jobs_output(const std::string& path, const FileStat& stat);
  [[nodiscard]] bool counts(const std::string& path) const;
  SharedEnvironment without_jobs_output(SharedEnvironment scan);
  void leave_out_jobs_output(Entries& entries, const std::vector<std::string>& roots);
  void require_nothing_removed(const fs::path& folder) const;
  void require_source_as_submitted(const Entries& entries, const contents::Placement& placement) const;
  void require_venv_as_submitted(const scanner::Environment& scan) const;
  void take_own_code(const scanner::Environment& scan, const BuildRequest& request, Memo& memo);
  void ask_git_about(const contents::Placement& placement, const Entries& entries);
  void keep_in_memory(Entries& entries, const std::string& folder);

  std::int64_t started_ns_;
  Counted counted_;
  std::string model_dir_;
  unsigned jobs_;
  std::uint64_t room_in_memory_ = 256 * MiB;
  std::optional<std::set<std::string>> files_being_written_;
  SharedEnvironment scan_;
  std::map<std::string, TakenSource> sources_;  ///< By their folders in the image.
  std::vector<std::shared_future<history::EditableState>> editables_;
};

}  // namespace cswbuild::pipeline

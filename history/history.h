#pragma once

#include <chrono>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "history/names.h"
#include "history/run.h"
#include "support/fs/lock.h"
#include "support/text/json.h"

namespace cswbuild::history {

using Time = std::chrono::sys_time<std::chrono::milliseconds>;

Time now();

/// A run that was given an image.
struct Job {
  Time started;
  std::string folder;  ///< Its model folder, or else the one that it was started in.
  std::string slurm_job;
  std::optional<Run> run;  ///< Unset for a command of `exec`, and for a job of an earlier release.
};

/// What is known of an image when it is first seen.
struct ImageInfo {
  Location image;
  std::optional<Location> place;  ///< Unset for an archive, and for a SIF that the user named.
  std::string digest;
  std::optional<Time> built;
  std::string venv;  ///< Empty unless it was built under this history.
  std::uint64_t size = 0;
  std::vector<std::string> changes;  ///< Since the venv's image before it.
  bool was_there = false;            ///< The build found it published, perhaps by somebody else.
};

/// All that the history has on one image.
struct Record {
  std::optional<ImageInfo> info;
  Time last_used;
  Time first_seen;        ///< Of an image that was not built under this history, whose earlier jobs are unknown.
  std::vector<Job> jobs;  ///< The oldest first.
  bool is_held_by_another_version = false;  ///< A later cswbuild wrote it, or version 0.2 is about to use the image.

  [[nodiscard]] bool was_built_here() const { return info && !info->venv.empty(); }
};

/// What one user has built and run. Each image has a folder and each job a file in it, so many runs on many machines
/// can write at once and lose nothing.
class History {
 public:
  explicit History(fs::path folder) : folder_(std::move(folder)) {}

  /// Makes the history's folder, which only its user can enter, unless it is there.
  void make_folder() const;

  [[nodiscard]] const fs::path& folder() const { return folder_; }

  /// A prune has this from its last look at the holds until the images are gone.
  [[nodiscard]] FileLock lock() const;

  [[nodiscard]] std::optional<ImageInfo> info_of(const Location& image) const;
  void note_info(const ImageInfo& info) const;
  void note_use(const Location& image, Time time) const;
  void note_sighting(const Location& image, Time made, Time seen) const;
  void note_job(const Location& image, const Job& job) const;
  void forget(const Location& image) const;

  /// A prune must ask Slurm from now on, even where it has no `squeue` on its `PATH`.
  void note_slurm() const;
  [[nodiscard]] bool has_seen_slurm() const;

  /// A prune reads these files, since the images that they name must stay.
  void note_settings_file(const fs::path& file) const;
  [[nodiscard]] std::set<fs::path> settings_files() const;

  /// Keeps `text` about a venv's latest image, and returns what was kept before.
  [[nodiscard]] std::optional<std::string> exchange_latest(const std::string& venv, const std::string& text) const;

  /// Adds to what the user has been told about an image, and returns what that was before.
  [[nodiscard]] std::set<std::string> exchange_told(const Location& image, const std::set<std::string>& told) const;
  void forget_told(const Location& image) const;

  /// Adds to what the user has been told about the venv's image `info`, and returns what they were told about the
  /// venv's image before it.
  [[nodiscard]] std::set<std::string> exchange_told_of_venv(const ImageInfo& info,
                                                            const std::set<std::string>& told) const;

  [[nodiscard]] Record record_of(const Location& image) const;

  /// Those that have an `info`, in no order.
  [[nodiscard]] std::vector<Record> records() const;

 private:
  [[nodiscard]] fs::path folder_of(const Location& image) const;
  void write(const fs::path& file, Json fields) const;
  void write_once(const fs::path& file, Json fields) const;

  fs::path folder_;
};

}  // namespace cswbuild::history

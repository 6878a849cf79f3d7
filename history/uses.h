#pragma once

#include <functional>

#include "history/holds.h"
#include "history/place.h"

namespace cswbuild::history {

/// A job that Slurm has not finished with.
struct QueuedJob {
  std::string id;
  bool has_started = false;
  std::string comment;
};

/// What Slurm says of this user's jobs. On a machine without Slurm it is empty.
struct Queue {
  std::vector<QueuedJob> jobs;
  std::string failure;  ///< Why Slurm could not be asked.
};

/// The comment by which a job that `exec` submits tells a prune its image, while it waits.
std::string job_comment(const Location& image);

/// A setting whose value may name an image.
struct NamingSetting {
  std::string source;  ///< For people: "`config.yaml`: line 3: `base`".
  std::string value;   ///< With what it stands for, if it names a model folder, a link or a layout.
};

/// Where to learn what the user may still need.
struct UseSources {
  std::vector<NamingSetting> settings;
  std::function<Queue(const std::set<std::string>& clusters)>
      ask_slurm;  ///< It is told the clusters that jobs were on.
  bool ignores_queue = false;
};

/// All that says, at one moment, that this user needs an image: settings, holds, running programs and Slurm's jobs.
class Uses {
 public:
  /// Also ends the holds of the jobs that are over.
  Uses(const History& history, const UseSources& sources);

  /// Why an image must stay, or nothing.
  [[nodiscard]] std::string reason_to_keep(const StoredImage& image) const;

  /// The Slurm job that took an image, if Slurm cannot say whether that job has ended. Null if there is none.
  [[nodiscard]] const std::string* unconfirmed_holder(const Location& image) const;

  /// Why any image might yet be asked for, or nothing. No reader of job scripts could tell which one a job will name,
  /// so this is set while a job has not said so itself.
  [[nodiscard]] const std::string& doubt() const { return doubt_; }

 private:
  void add_slurm_holders(const std::vector<Hold>& holds, const Queue& queue);

  std::vector<NamingSetting> settings_;
  std::vector<RunningProcess> processes_;
  std::map<std::string, std::string> holders_;  ///< Who holds an image, in words, by the image's key.
  std::map<std::string, std::string> unconfirmed_holders_;
  std::string doubt_;
};

}  // namespace cswbuild::history

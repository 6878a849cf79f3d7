#pragma once

#include <map>

#include "history/holds.h"
#include "imagebuild/inventory.h"
#include "registry/store.h"
#include "support/finding.h"

namespace cswbuild::pipeline {

/// The error for an image that was pruned before it could be claimed. `again_if_blob_missing` retries after it.
Error pruned_meanwhile(const registry::Location& image);

/// One run's entries in the user's history, and its claims. What cannot be written costs a warning, and stops nothing.
class Logbook {
 public:
  /// With no folder it notes nothing. `findings` must outlive it.
  Logbook(const std::optional<fs::path>& folder, Findings& findings);
  Logbook(const Logbook&) = delete;
  Logbook& operator=(const Logbook&) = delete;
  ~Logbook();

  /// None of the user's prunes removes the image while the logbook lives or, in a Slurm job, until that job ends.
  void hold(const registry::Location& image);

  /// Keeps other users' prunes off an image that is held, until this user's own prune lets go of it. Only a repository
  /// needs its `store`. False if the image has been removed meanwhile.
  bool claim(const registry::Location& image, const registry::Location& place, std::shared_ptr<registry::Store> store,
             bool was_there);

  /// The same for an image that this run did not build, which it also notes as used. A place that this user may only
  /// read gets no claim.
  bool claim_unbuilt(const registry::Location& image, const registry::Location& place,
                     std::shared_ptr<registry::Store> store, bool was_there = true);

  /// `info` needs no date and no changes. It takes the place of an earlier one only if the image `is_new`, and only
  /// then is `take_inventory` called.
  void note_build(history::ImageInfo info, bool is_new, const std::function<imagebuild::Inventory()>& take_inventory);

  /// Also holds the image for as long as `process` runs. That is this one, if it goes on to become the job.
  void note_job(const registry::Location& image, const fs::path& folder, pid_t process,
                const std::optional<history::Run>& run = std::nullopt);

  /// Records that these findings are shown for an image, and returns the ones that an earlier run showed too, for this
  /// image or for the venv's image before it.
  Findings tell(const registry::Location& image, const Findings& findings);

  /// How an image differs from the venv's image before it. Only the first call for an image returns that.
  std::vector<std::string> tell_changes(const registry::Location& image);

 private:
  void write(const std::function<void(const history::History&)>& entry);

  /// Nothing if the claim could not be recorded, which is then a finding of this level.
  std::optional<bool> try_claim(const registry::Location& image, const registry::Location& place,
                                std::shared_ptr<registry::Store> store, bool was_there, Level level);

  std::optional<history::History> history_;
  bool is_writable_ = true;
  Findings& findings_;
  std::map<registry::Location, history::Hold> holds_;
};

/// False too if the history cannot be read.
bool has_had_job(const fs::path& history_folder, const registry::Location& image);

}  // namespace cswbuild::pipeline

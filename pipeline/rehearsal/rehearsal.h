#pragma once

#include "check/libraries.h"
#include "pipeline/drafted_venv.h"
#include "worker/rehearsal/observation.h"
#include "worker/rehearsal/replay.h"

namespace cswbuild::pipeline {

/// Runs the user's code on this machine and then in the image, unless both passed before and nothing has changed.
/// It refers to its arguments. The draft may gain additions between the two.
class Rehearsal {
 public:
  /// Does the first.
  Rehearsal(const BuildRequest& request, const DraftedVenv& drafted, Session& session);

  [[nodiscard]] const check::Exercised& exercised() const { return exercised_; }

  /// Adds the programs and libraries that were found lacking to `additions`.
  void add_needed(additions::Request& additions) const;

  /// Adds the outside packages that it could not do without to `names`, and says whether any is new there. If so the
  /// draft is to be made again, and this much is remembered.
  bool add_outside_packages(std::set<std::string>& names) const;

  /// Does the second, and says what both showed.
  Findings conclude(bool base_can_run);

 private:
  struct Record {
    std::map<std::string, std::string> inputs;  ///< The fingerprint of each file that it used outside the venv.
    worker::Observation observation;
    worker::Replay replay;
    std::vector<std::string> packages;
  };

  [[nodiscard]] std::string name_in_cache() const;
  [[nodiscard]] std::optional<Record> recall() const;
  [[nodiscard]] Record watch() const;
  [[nodiscard]] worker::Script script_for_image() const;
  [[nodiscard]] worker::Replay run_in_image() const;
  void tell_observer() const;

  const BuildRequest& request_;
  const RehearsalRequest& wanted_;
  const DraftedVenv& drafted_;
  Session& session_;
  std::map<std::string, std::string> modules_;  ///< The package of each, by its dotted name.
  worker::Script script_;
  std::string name_;
  bool is_remembered_ = false;
  Record record_;
  check::Exercised exercised_;
};

}  // namespace cswbuild::pipeline

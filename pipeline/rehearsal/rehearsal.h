#pragma once

#include "check/libraries.h"
#include "pipeline/draft.h"
#include "worker/rehearsal/replay.h"

namespace cswbuild::pipeline {

// A rehearsal runs the user's imports and loader in two places. First they run on this machine, where cswbuild watches
// what they use. Then they run in the final draft, with nothing else. A pass is remembered until something that it
// depended on changes.

/// What the cache keeps of a rehearsal.
struct RehearsalRecord {
  std::map<std::string, std::string> inputs;  ///< What it found in each place where it looked, outside the venv.
  worker::Observation observation;            ///< The runs on this machine.
  worker::Replay replay;                      ///< The runs in the image or the snapshot.
  std::vector<std::string> packages;          ///< Those whose files it used.
};

/// A rehearsal that has run on this machine, now or in an earlier build.
struct Rehearsal {
  RehearsalRequest request;
  std::map<std::string, std::string> modules;  ///< The package of each top-level module, by the module's name.
  worker::Script script;
  worker::Isolation isolation;
  std::set<std::string> additions_at_start;  ///< The names of the draft's additions before the rehearsal.
  std::string name_in_cache;
  bool is_remembered = false;
  RehearsalRecord record;

  [[nodiscard]] std::string job_file() const { return request.job ? request.job->file : ""; }
};

Rehearsal rehearse_here(const RehearsalRequest& wanted, const BuildRequest& request,
                        const std::set<std::string>& inherited, const Drafted& drafted, Session& session);

/// What they ran of the venv, together.
check::Exercised exercised_by(const std::vector<Rehearsal>& rehearsals);

/// The outside packages that the user's code could not do without.
std::set<std::string> needed_packages(const Rehearsal& rehearsal, const scanner::OutsidePackages& outside, Memo& memo);

/// With the programs and libraries that the user's code used, and that the draft lacked.
additions::Request with_needed_additions(additions::Request additions, const Rehearsal& rehearsal);

/// Runs it in the image, if its base can run the venv, and says what both places showed.
Findings conclude_rehearsal(Rehearsal rehearsal, bool base_can_run, const BuildRequest& request, const Drafted& drafted,
                            Session& session);

/// A folder for temporary files from which programs can be run.
fs::path room_for_programs(const Cache& cache);

}  // namespace cswbuild::pipeline

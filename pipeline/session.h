#pragma once

#include <future>
#include <set>

#include "pipeline/logbook.h"
#include "pipeline/origins.h"
#include "support/fs/lock.h"

namespace cswbuild::pipeline {

/// What a run has learnt about the packages so far. It is read only to make the final report.
struct PackageFacts {
  SharedEnvironment environment;               ///< Null until the venv is scanned.
  std::shared_ptr<OriginLookup> origins;       ///< Null if no index is asked.
  std::optional<scanner::Edits> hidden_edits;  ///< The edits that only `--verify` shows.
  std::vector<std::string> from_wheels;        ///< The packages that ship from a published wheel, sorted.
  std::optional<scanner::Edits> edits;
};

/// One run on one venv: its cache, its entries in the history, and its report. However the run ends, the cache keeps
/// what was learnt, and the observer gets the report.
class Session {
 public:
  Session(const VenvRequest& request, Observer& its_observer);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  void report(Findings more) { append(findings, std::move(more)); }

  /// Reports the hand edits that ship, with a warning for each package.
  void report_edits(scanner::Edits edits);

 private:
  VenvRequest request_;
  Cache cache_;
  FileLock turn_;
  Memo memo_;

 public:
  Observer& observer;
  Workspace workspace;
  PackageFacts packages;
  Findings findings;
  std::string read_ahead_rows;  ///< What its rehearsals have found for workers to read ahead.
  Logbook logbook;
  std::future<std::set<fs::path>> untouched_trees;  ///< Of a `dir:` output, once `check_output_early` has been called.
};

/// Makes a warning of each error that is allowed. Returns how many errors remain.
std::size_t apply_allowances(const std::vector<Allowance>& allowed, Findings& findings);

}  // namespace cswbuild::pipeline

#pragma once

#include <functional>
#include <future>
#include <set>

#include "pipeline/logbook.h"
#include "pipeline/observer.h"
#include "pipeline/request.h"
#include "pipeline/selection.h"
#include "support/fs/lock.h"
#include "support/workspace.h"

namespace cswbuild::pipeline {

/// What has been learnt of the venv that a run is about. Each stage sets its own part.
struct Survey {
  std::optional<Selection> venv;
  std::optional<resolver::Resolution> origins;
  std::optional<scanner::Edits> hidden_edits;  ///< Those that only `--verify` shows.
  std::vector<std::string> from_wheels;        ///< Sorted.
  std::optional<scanner::Edits> edits;

  /// Unset until the venv is scanned.
  [[nodiscard]] std::optional<std::vector<Package>> packages() const;
};

/// One run on one venv, with its cache. However it ends, the cache keeps what was learnt and the observer is told.
class Session {
 public:
  Session(const VenvRequest& request, Observer& its_observer);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  /// Starts to ask the indexes about `survey.venv`, beside the stages that follow.
  void start_finding_origins(const resolver::ResolveOptions& options, const scanner::Interpreter& interpreter,
                             const pyspec::Target& base);

  /// Waits for them, and sets `survey.origins`.
  void await_origins();

  /// The same for a stage that turns out to need the answers: an index that was slow gets its whole timeout.
  void insist_on_origins();

  void add_edits(scanner::Edits edits);

 private:
  VenvRequest request_;
  Cache cache_;
  FileLock turn_;
  Memo memo_;

 public:
  Observer& observer;
  Workspace workspace;
  Survey survey;
  Findings findings;
  Logbook logbook;

 private:
  std::function<resolver::Resolution(bool answers_needed)> find_origins_;
  std::future<resolver::Resolution> origins_;
};

/// Makes a warning of each error that is allowed. Returns how many errors remain.
std::size_t apply_allowances(const std::vector<Allowance>& allowed, Findings& findings);

}  // namespace cswbuild::pipeline

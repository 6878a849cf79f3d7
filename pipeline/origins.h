#pragma once

#include <future>

#include "pipeline/selection.h"

namespace cswbuild::pipeline {

/// Asks the package indexes where each package is published. That runs on a thread of its own, since most builds need
/// the answer only for their report.
class OriginLookup {
 public:
  OriginLookup(SharedEnvironment environment, resolver::ResolveOptions options, scanner::Interpreter interpreter,
               pyspec::Target base, Workspace& workspace, Observer& observer);
  OriginLookup(const OriginLookup&) = delete;
  OriginLookup& operator=(const OriginLookup&) = delete;
  ~OriginLookup() = default;

  /// Waits for the answers, but not for long where an index is slow.
  const resolver::Resolution& answers();

  /// For a build that turns out to need the answers: an index that was slow gets its whole timeout.
  const resolver::Resolution& full_answers();

  /// Waits for the answers, and returns their findings. A second call returns none of the same ones.
  Findings take_findings();

 private:
  [[nodiscard]] resolver::Resolution ask(bool is_patient) const;

  SharedEnvironment environment_;
  resolver::ResolveOptions options_;
  scanner::Interpreter interpreter_;
  pyspec::Target base_;
  Workspace& workspace_;
  Observer& observer_;
  resolver::Resolution answers_;
  std::future<resolver::Resolution> pending_;  ///< Last, so that its thread has ended before the other members go.
};

}  // namespace cswbuild::pipeline

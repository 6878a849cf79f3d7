#pragma once

#include "pipeline/rehearsal/rehearsal.h"
#include "resolver/verify.h"

namespace cswbuild::pipeline {

/// The choices for a draft, and what the drafts before it have shown.
struct Review {
  Choices choices;
  bool is_settled = false;  ///< Whether the review left the choices as they were, which ends the loop.

  std::set<std::string> inherited;  ///< What `--inherit` asks for, and what the rehearsal has found to be needed.
  std::shared_ptr<OriginLookup> origins;
  std::optional<resolver::Verification> verification;
  Findings wheel_findings;  ///< Why a package gets no wheel, or which hand edits its wheel would lose.

  /// Why the installed builds cannot run on the base. It is set once wheels have been sought to mend that.
  std::optional<Findings> faults_before_swaps;

  std::vector<Rehearsal> rehearsals;  ///< Those that have run on this machine so far.
  Mend mend;                          ///< What the choices have gained for a job's own loader.
  Findings library_faults;            ///< What the check of libraries found in the latest draft.
};

/// Looks at drafts, and finds the choices that would mend them. The constructor's arguments must outlive it.
class Reviewer {
 public:
  Reviewer(const Inputs& inputs, const BuildRequest& request, Session& session);

  /// The choices that the request makes, with these packages inherited.
  Review first_choices(std::set<std::string> inherited);

  /// `drafted` was made from the choices of `earlier`. The result has further choices, unless it `is_settled`.
  Review review(const Drafted& drafted, Review earlier);

 private:
  [[nodiscard]] check::LibraryVerdict check_libraries(const Drafted& drafted, const Review& review) const;
  [[nodiscard]] contents::WheelSupply wheel_supply(const Review& review) const;
  [[nodiscard]] const pyspec::Target& target_for_wheels() const;
  [[nodiscard]] Review with_libraries_and_wheels(check::LibraryVerdict libraries, Review review) const;
  [[nodiscard]] Review with_swapped_wheels(Review review) const;
  [[nodiscard]] Review with_expected_mend(Review review) const;
  Review rehearse_and_choose(const Drafted& drafted, RehearsalRequest wanted, Review review);

  const Inputs& inputs_;
  const BuildRequest& request_;
  Session& session_;
  PackageSources sources_;
};

}  // namespace cswbuild::pipeline

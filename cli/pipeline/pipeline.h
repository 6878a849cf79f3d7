#pragma once

#include <functional>
#include <future>
#include <vector>

#include "cli/report/report.h"
#include "cli/report/status.h"
#include "cli/settings/request.h"

namespace cswbuild::cli {

// The stages that commands are made of. Each adds what it learns to the report.

/// What every stage works with.
struct Pipeline {
  imagebuild::Workspace& workspace;
  Status& status;
  Console& console;
  Report& report;
};

registry::Platform this_platform();

/// Opens the venv's cache around `stages`, and keeps what they learnt even if they fail.
void run_pipeline(const VenvRequest& request, Console& console, Report& report,
                  const std::function<void(Pipeline&)>& stages);

/// The result lasts as long as the process, which spares a short run the freeing of every path in it.
const scanner::Environment& scan_venv(const VenvRequest& request, Pipeline& pipeline);

/// A venv as it is to ship.
struct Selection {
  const scanner::Environment& environment;
  imagebuild::Exclusions exclusions;
};

/// As `scan_venv`, but without what is excluded or cannot be read.
Selection select_venv(const BuildRequest& request, Pipeline& pipeline);

imagebuild::Base fetch_base(const BuildRequest& request, const scanner::Interpreter& interpreter, Pipeline& pipeline);

/// What the indexes say, which may take a while yet.
using Origins = std::shared_future<resolver::Resolution>;

/// Waits for `origins` only if a wheel is to ship. The draft must not outlive the arguments.
/// Fails with `Failure::checks` if any finding so far is an error that is not allowed.
imagebuild::Draft draft_and_check(const BuildRequest& request, const Selection& selection,
                                  const scanner::Interpreter& interpreter, imagebuild::Base base,
                                  const Origins& origins, Pipeline& pipeline);

/// Leaves out those of the packages that ship from wheels.
void report_edits(scanner::Edits edits, Report& report);

/// The stages of a build up to the plan. Afterwards the report has the edits and the origins, on failure too.
void check_venv(const BuildRequest& request, Pipeline& pipeline);

/// All the stages of a build, with the cache as its only output.
imagebuild::PublishedImage rehearse_image(const BuildRequest& request, Pipeline& pipeline);

/// All the stages of a build. Afterwards the report has `image` and `published` if the request has a target, and
/// `snapshot` if it has a `dir:` output.
const scanner::Environment& build_image(const BuildRequest& request, Pipeline& pipeline);

}  // namespace cswbuild::cli

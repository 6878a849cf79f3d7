#pragma once

#include <functional>
#include <vector>

#include "cli/report/report.h"
#include "cli/report/status.h"
#include "cli/settings/request.h"
#include "export/dir/output.h"
#include "export/sif/output.h"

namespace cswbuild::cli {

// The stages that commands are made of. Each adds what it learns to the report.

/// What every stage works with.
struct Pipeline {
  Workspace& workspace;
  Status& status;
  Console& console;
  Report& report;
};

/// Opens the venv's cache around `stages`, and keeps what they learnt even if they fail.
void run_pipeline(const VenvRequest& request, Console& console, Report& report,
                  const std::function<void(Pipeline&)>& stages);

/// The result lasts as long as the process, which spares a short run the freeing of every path in it.
const scanner::Environment& scan_venv(const VenvRequest& request, const std::vector<std::string>& excluded,
                                      Pipeline& pipeline);

/// A venv as it is to ship.
struct Selection {
  const scanner::Environment& environment;
  contents::Exclusions exclusions;
};

/// As `scan_venv`, but also without what cannot be read.
Selection select_venv(const BuildRequest& request, Pipeline& pipeline);

base::Base fetch_base(const BuildRequest& request, const scanner::Interpreter& interpreter, Pipeline& pipeline);

void report_edits(const scanner::Edits& edits, Report& report);

/// Finds the edits that ship, and reports them.
void look_for_edits(const scanner::Environment& environment, const std::vector<std::string>& from_wheels,
                    Pipeline& pipeline);

/// All that is known before anything is packed. It lasts only for the stages that it is given to.
struct DraftedVenv {
  const scanner::Environment& environment;
  const contents::Exclusions& exclusions;
  const scanner::Interpreter& interpreter;
  std::vector<imagebuild::Destination> destinations;  ///< One for each of the request's targets, connected.
  imagebuild::Draft draft;
};

/// What a build wrote.
struct Outputs {
  std::optional<imagebuild::PublishedImage> published;  ///< Set if the request has a target.
  std::string image_name;                               ///< What the first target calls it.
  std::optional<exports::Snapshot> snapshot;
  std::optional<exports::Sif> sif;
};

/// All the stages of a build. `gate` may stop it before anything is written.
Outputs build_image(const BuildRequest& request, Pipeline& pipeline,
                    const std::function<void(const DraftedVenv&)>& gate = {});

// Each of these is a whole pipeline. The first two fail with `Failure::checks` on an error that is not allowed.

Outputs run_build(const BuildRequest& request, Console& console, Report& report);

/// A build up to the plan. The report has the edits and the origins, even if the checks fail.
/// Returns how many errors were allowed.
std::size_t run_check(const BuildRequest& request, Console& console, Report& report);

/// A build whose only output is the cache. It goes on whatever the checks find.
imagebuild::PublishedImage run_rehearsal(const BuildRequest& request, Console& console, Report& report);

}  // namespace cswbuild::cli

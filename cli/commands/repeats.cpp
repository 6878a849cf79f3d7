#include "cli/commands/repeats.h"

#include "cli/report/console.h"
#include "cli/report/grouping.h"
#include "cli/report/report.h"
#include "cli/settings/request.h"
#include "pipeline/logbook.h"

namespace cswbuild::cli {

Findings note_what_is_printed(const std::string& image, const Call& call) {
  if (call.console.verbosity() == Verbosity::quiet) {
    return {};
  }
  Findings& findings = call.report.findings;
  return pipeline::Logbook(history_folder(), findings).tell(image, unmuted(findings, mutes_of(call.settings)));
}

}  // namespace cswbuild::cli

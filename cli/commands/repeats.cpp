#include "cli/commands/repeats.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "cli/report/console.h"
#include "cli/report/grouping.h"
#include "cli/report/report.h"
#include "cli/settings/request.h"
#include "pipeline/logbook.h"
#include "support/text/text.h"

namespace cswbuild::cli {

Findings note_what_is_printed(const registry::Location& image, const Call& call) {
  if (call.console.verbosity() == Verbosity::quiet) {
    return {};
  }
  Findings& findings = call.report.findings;
  return pipeline::Logbook(history_folder(), findings).tell(image, unmuted(findings, mutes_of(call.settings)));
}

std::string hush_repeats(const registry::Location& image, const Call& call) {
  Findings repeats = note_what_is_printed(image, call);
  if (call.console.verbosity() == Verbosity::verbose) {
    return "";
  }
  call.report.repeats = std::move(repeats);
  const auto warnings =
      std::ranges::count(grouped(call.report.repeats, Lists::shortened), Level::warning, &Finding::level);
  return warnings > 0 ? fmt::format("{} as before, which `CSWBUILD_VERBOSE=1` shows", count_of(warnings, "warning"))
                      : "";
}

void say_what_is_new(const registry::Location& image, const Call& call) {
  constexpr std::size_t most_listed = 5;
  if (call.console.verbosity() == Verbosity::quiet) {
    return;
  }
  const std::vector<std::string> changes =
      pipeline::Logbook(history_folder(), call.report.findings).tell_changes(image);
  const std::size_t shown = std::min(changes.size(), most_listed);
  if (shown > 0) {
    call.report.summary.push_back(fmt::format("cswbuild: changed since the previous image: {}{}",
                                              fmt::join(std::span(changes).first(shown), ", "),
                                              shown < changes.size() ? " and more" : ""));
  }
}

}  // namespace cswbuild::cli

#include <fmt/core.h>

#include "cli/commands/commands.h"
#include "cli/report/status.h"
#include "cli/settings/request.h"
#include "pipeline/build.h"
#include "support/held.h"
#include "support/text/text.h"

namespace cswbuild::cli {
namespace {

std::string verdict_on(const Report& report, std::size_t allowed) {
  const auto all = static_cast<std::size_t>(std::ranges::count(report.findings, Level::warning, &Finding::level));
  const std::string_view noun = allowed > 0 ? "other warning" : "warning";
  return fmt::format("passed: {}, {}, {}\n", count_of(held(report.packages).size(), "package"),
                     allowed > 0 ? count_of(allowed, "error") + " allowed" : "no errors",
                     all > allowed ? count_of(all - allowed, noun) : fmt::format("no {}s", noun));
}

}  // namespace

void check_command(const Call& call) {
  BuildRequest request = check_request(call.settings, call.settings.venv);
  if (request.rehearsal) {
    request.rehearsal->retries_runtime = true;
  }
  Status status(call.console, call.report);
  const std::size_t allowed = pipeline::check_venv(request, status);
  call.report.text = verdict_on(call.report, allowed);
  if (std::ranges::count(call.report.findings, Code::workers_unchecked, &Finding::code) > 0) {
    call.report.text += "not checked: the workers' Python and system libraries, since no `--base` names their image\n";
  }
  call.report.text += call.report.rehearsal
                          ? describe_rehearsal(*call.report.rehearsal) + "\n"
                          : "nothing was run: rehearse your code with `--import all` or `--loader MODULE:FUNCTION`\n";
}

}  // namespace cswbuild::cli

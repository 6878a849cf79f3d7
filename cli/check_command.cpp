#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/pipeline.h"
#include "support/text.h"

namespace cswbuild::cli {
namespace {

std::string verdict_on(const Report& report) {
  const auto warnings = static_cast<std::size_t>(std::ranges::count(report.findings, Level::warning, &Finding::level));
  const std::string packages = count_of(report.packages->size(), "package");
  if (report.allowed_errors > 0) {
    return fmt::format("passed: {}, {} allowed, {}\n", packages, count_of(report.allowed_errors, "error"),
                       count_of(warnings - report.allowed_errors, "other warning"));
  }
  return fmt::format("passed: {}, no errors, {}\n", packages,
                     warnings > 0 ? count_of(warnings, "warning") : "no warnings");
}

}  // namespace

void check_command(const Call& call) {
  const BuildRequest request = check_request(call.settings);
  run_pipeline(request.venv, call.console, call.report, [&](Pipeline& pipeline) { check_venv(request, pipeline); });
  call.report.text = verdict_on(call.report);
}

}  // namespace cswbuild::cli

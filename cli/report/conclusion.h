#pragma once

#include "cli/report/console.h"
#include "cli/report/report.h"

namespace cswbuild::cli {

/// What `action` throws, as an `Error`.
std::optional<Error> failure_of(const std::function<void()>& action);

/// Prints the report's findings, but for those that are muted or repeats, and then its summary.
void show_report(const Report& report, const std::vector<pipeline::Allowance>& mutes, Console& console);

}  // namespace cswbuild::cli

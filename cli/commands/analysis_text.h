#pragma once

#include <string>

#include "worker/loader/analysis.h"

namespace cswbuild::cli {

/// "2 tasks with 1 CPU each".
std::string describe_tasks(std::uint64_t tasks, std::uint64_t cpus);

/// "0.25", "98.4", "12345".
std::string human_rate(double rate);

/// The table with its chart, the time to the first batch, the estimate, and the settings to use.
std::string render_analysis(const worker::Analysis& analysis);

}  // namespace cswbuild::cli

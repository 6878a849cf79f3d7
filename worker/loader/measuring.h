#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/process.h"
#include "worker/loader/analysis.h"

namespace cswbuild::worker {

/// Hears of things as they happen.
struct MeasuringListener {
  std::function<void(std::string_view)> output;    ///< A line from the plan's command.
  std::function<void(std::string_view)> evidence;  ///< A line of a failed loader's traceback or output.
  std::function<void(const Measurement&)> measured;
  std::function<void(const Measurement&)> skipped;  ///< For want of memory. Only its counts are set.
};

/// The measuring program, to be run in the worker image.
Command measuring_command();

/// Runs `wrapped`, which must lead to `measuring_command` and pass its input on. There is at least one result.
std::vector<Measurement> measure_loader(const Command& wrapped, const std::string& encoded_plan,
                                        const MeasuringListener& listener);

}  // namespace cswbuild::worker

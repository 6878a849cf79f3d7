#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cluster/analysis.h"
#include "support/process.h"

namespace cswbuild::cluster {

/// What to measure.
struct LoaderPlan {
  std::string loader;  ///< "module:function". If empty, `command` must be a Model Zoo run.
  std::optional<fs::path> params;
  Command command;            ///< Runs first, unless it is empty.
  double duration = 0;        ///< Of one measurement, in seconds.
  std::uint64_t timeout = 0;  ///< The longest wait for a batch, in seconds.
};

/// Hears of things as they happen.
struct MeasuringListener {
  std::function<void(std::string_view)> output;    ///< A line from the plan's command.
  std::function<void(std::string_view)> evidence;  ///< A line of a failed loader's traceback or output.
  std::function<void(const Measurement&)> measured;
  std::function<void(const Measurement&)> skipped;  ///< For want of memory. Only its counts are set.
};

/// The plan as the measuring program reads it, with the params in it. One that names no loader is a usage error.
std::string encode_plan(const LoaderPlan& plan);

/// The measuring program, to be run in the worker image.
Command measuring_command();

/// Runs `wrapped`, which must lead to `measuring_command` and pass its input on. There is at least one result.
std::vector<Measurement> measure_loader(const Command& wrapped, const std::string& encoded_plan,
                                        const MeasuringListener& listener);

}  // namespace cswbuild::cluster

#pragma once

#include <future>

#include "cli/pipeline/pipeline.h"

namespace cswbuild::cli {

// The stages that ask the indexes.

/// What the indexes say, which may take a while yet.
using Origins = std::shared_future<resolver::Resolution>;

/// Asks the indexes beside `stages`, and reports the answers whether or not those fail. Under `--verify` or
/// `--require-published` the answers come first.
void while_finding_origins(const BuildRequest& request, const scanner::Environment& environment,
                           const scanner::Interpreter& interpreter, const pyspec::Target& target, Pipeline& pipeline,
                           const std::function<void(const Origins&)>& stages);

/// The result must not outlive the arguments.
imagebuild::WheelSupply supply_wheels(const BuildRequest& request, const scanner::Environment& environment,
                                      const scanner::Interpreter& interpreter, const Origins& origins,
                                      Pipeline& pipeline);

}  // namespace cswbuild::cli

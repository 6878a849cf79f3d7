#pragma once

#include "cli/pipeline/pipeline.h"

namespace cswbuild::cli {

/// Asks the indexes beside `stages`, and reports the answers whether or not those fail. Under `--verify` or
/// `--require-published` the answers come first. The supply of wheels, which waits for them, lasts as long as `stages`.
void while_finding_origins(const BuildRequest& request, const scanner::Environment& environment,
                           const scanner::Interpreter& interpreter, const pyspec::Target& target, Pipeline& pipeline,
                           const std::function<void(const contents::WheelSupply&)>& stages);

}  // namespace cswbuild::cli

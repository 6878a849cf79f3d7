#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "contents/activation/steps.h"

namespace cswbuild::contents {

// pixi itself is not asked: a job need not have it on `PATH`, and it may solve and install as it answers.

/// What the `activation` tables of a manifest give one environment on this machine.
struct PixiActivation {
  std::map<std::string, std::string> own;        ///< What pixi tells the scripts about the project.
  std::vector<std::string> scripts;              ///< Absolute, in order.
  std::map<std::string, std::string> variables;  ///< The shell expands each value, as between double quotes.
};

/// `text` is that of the `pixi.toml` or `pyproject.toml` at the path `manifest`.
PixiActivation parse_pixi_activation(std::string_view text, std::string_view manifest, const std::string& environment);

std::vector<ActivationStep> pixi_steps(const PixiActivation& activation, const std::string& manifest);

}  // namespace cswbuild::contents

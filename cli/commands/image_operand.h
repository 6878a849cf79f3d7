#pragma once

#include <string>
#include <vector>

#include "cli/commands/commands.h"
#include "imagebuild/publish.h"

namespace cswbuild::cli {

// What `inspect`, `diff` and `sbom` share.

bool is_venv_operand(const std::string& operand);

/// The manifest and the config of an IMAGE operand.
registry::Image read_operand(const Call& call, const std::string& operand);

/// Adds to the report whatever makes its inventory doubtful.
imagebuild::PublishedImage summarise_operand(const Call& call, const std::string& operand,
                                             const registry::Image& image);

/// Each layer's name and size, with a bar for the size.
std::string layer_table(const std::vector<imagebuild::PublishedLayer>& layers);

}  // namespace cswbuild::cli

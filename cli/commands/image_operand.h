#pragma once

#include <string>
#include <vector>

#include "cli/commands/commands.h"
#include "imagebuild/publish.h"
#include "pipeline/image_summary.h"

namespace cswbuild::cli {

// What `inspect`, `diff`, `restore` and `sbom` share.

bool is_venv_operand(const std::string& operand);

/// The image or the snapshot that an operand names. A venv is an error.
pipeline::Endpoint operand_endpoint(const Call& call, const std::string& operand);

/// Reads an image or a snapshot, and reports why its inventory may not be true.
pipeline::ImageSummary read_operand(const Call& call, const std::string& operand);

/// Each layer's name and size, with a bar for the size.
std::string layer_table(const std::vector<imagebuild::PublishedLayer>& layers);

}  // namespace cswbuild::cli

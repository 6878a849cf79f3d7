#pragma once

#include <optional>
#include <string>

#include "support/error.h"

namespace cswbuild::pipeline {

/// A job's `image.json`, if `path` is that or its folder; that of the latest job, if `path` is a model folder.
std::optional<fs::path> record_of_run(const fs::path& path);

/// The image that such a record names.
std::optional<std::string> image_of_run(const fs::path& path);

}  // namespace cswbuild::pipeline

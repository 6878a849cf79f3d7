#pragma once

#include <optional>
#include <string>

#include "history/run.h"
#include "registry/location.h"
#include "support/error.h"

namespace cswbuild::pipeline {

/// A job's `image.json`, if `path` is that or its folder; that of the latest job, if `path` is a model folder.
std::optional<fs::path> record_of_run(const fs::path& path);

/// The image or the snapshot that such a record names.
std::optional<std::string> image_of_run(const fs::path& path);

/// How the job of such a record was submitted. Nothing if there is no record, or if release 0.2 or earlier wrote it.
std::optional<history::Run> read_run(const fs::path& path);

/// The snapshot that a text names, behind any links. The text is the path of one, or of an output, which stands for its
/// `current` one. With `dir:` in front, it is an error if there is none.
std::optional<registry::Location> snapshot_named(const std::string& text);

}  // namespace cswbuild::pipeline

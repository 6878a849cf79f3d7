#pragma once

#include <functional>

#include "registry/store.h"

namespace cswbuild::base {

/// Writes the files that an image's layers leave as one tar, without its end, so that another can follow. Devices and
/// the paths that are `hidden`, which have no leading slash, are left out. The blobs are kept in `spool` meanwhile.
void flatten_image(const registry::Image& image, const fs::path& spool, std::int64_t epoch,
                   const std::function<bool(std::string_view)>& hidden, const Sink& output);

}  // namespace cswbuild::base

#pragma once

#include "base/image/root_filesystem.h"

namespace cswbuild::base {

/// The last value that an image's config gives a variable; empty if none.
std::string_view image_variable(const registry::ImageConfig& config, std::string_view name);

/// The facts of an image whose layers are all in `tree`.
BaseFacts image_facts(RootFilesystem& tree, const registry::ImageConfig& config, pyspec::MinorVersion python,
                      bool free_threaded);

/// A Python as it runs under the variables of an image.
contents::BasePython python_with_settings(std::string executable, std::string site_folder,
                                          const registry::ImageConfig& config);

}  // namespace cswbuild::base

#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "imagebuild/contents.h"
#include "imagebuild/elf/file_view.h"
#include "registry/store.h"
#include "scanner/interpreter.h"

namespace cswbuild::imagebuild {

/// A folder of the base, as a layer must repeat it to leave it unchanged.
struct BaseFolder {
  std::uint32_t mode = 0755;
  std::int64_t uid = 0;
  std::int64_t gid = 0;
};

/// A distribution that the base's Python sees by itself.
struct BaseDistribution {
  std::string name;  ///< Normalised.
  std::string version;
  std::vector<std::string> requirements;  ///< As `Requires-Dist` spells them.
};

/// What a build needs to know of the base's files.
struct BaseFacts {
  pyspec::Target target;             ///< Without `python`, it has the version of one of `other_pythons`, or 0.0.
  std::optional<BasePython> python;  ///< One of the venv's minor version. Its `site_folder` has no link in it.

  /// Where `image_prefix` really is, should the base make one of its parents a link. No leading slash.
  std::string real_prefix{image_prefix};

  /// Those parents of `real_prefix` and of the site folder, and that folder, that the base has. No leading slash.
  std::map<std::string, BaseFolder> folders;

  std::map<std::string, pyspec::MinorVersion> other_pythons;  ///< Those of other minor versions, by executable.
  LibraryTree libraries;                                      ///< The host base gives only the folders.
  std::vector<BaseDistribution> distributions;                ///< Sorted by name.
};

/// What the venv goes on top of.
struct Base {
  std::optional<registry::Image> image;  ///< Unset for `host`.
  BaseFacts facts;
};

/// Inspects an image's layers once for each digest; later calls download nothing. Of two Pythons of the version,
/// it takes the one that agrees with `free_threaded`.
BaseFacts inspect_base(const registry::Image& image, pyspec::MinorVersion python, Cache& cache,
                       bool free_threaded = false);

/// Entries that make one layer of the host base, sorted by path. They hold no bytecode.
struct HostLayer {
  std::string name;
  Entries entries;
};

}  // namespace cswbuild::imagebuild

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "contents/contents.h"
#include "elf/file_view.h"
#include "registry/store.h"
#include "scanner/interpreter.h"

namespace cswbuild::base {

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
  pyspec::Target target;  ///< Without `python`, it has the version of one of `other_pythons`, or 0.0.
  std::optional<contents::BasePython>
      python;  ///< One of the venv's minor version. Its `site_folder` has no link in it.

  /// Where `image_prefix` really is, should the base make one of its parents a link. No leading slash.
  std::string real_prefix{contents::image_prefix};

  /// Those parents of `real_prefix` and of the site folder, and that folder, that the base has. No leading slash.
  std::map<std::string, BaseFolder> folders;

  std::map<std::string, pyspec::MinorVersion> other_pythons;  ///< Those of other minor versions, by executable.
  elf::LibraryTree libraries;                                 ///< The host base gives only the folders.
  std::vector<BaseDistribution> distributions;                ///< Sorted by name.
};

/// What the workers of an earlier job found on the cluster's own image.
struct ReportedSystem {
  pyspec::MinorVersion glibc;
  std::optional<pyspec::MinorVersion> python;                 ///< Unset where it is not known, or does not matter.
  std::map<std::string, std::vector<std::string>> libraries;  ///< The symbol versions that each defines.
  std::string doubt;  ///< Why the report may be out of date, and so can only warn. Else empty.
};

class RootFilesystem;

/// What the venv goes on top of.
struct Base {
  std::optional<registry::Image> image;  ///< Unset for `host`, and for an unknown one.
  BaseFacts facts;
  std::function<void(RootFilesystem&)> list_files;  ///< Of an image. Few builds need them, so this is called late.
  bool is_unknown = false;  ///< Whether it is the cluster's own, of which only what every worker must have is known.
  std::shared_ptr<const ReportedSystem> reported;  ///< Of such a base. It may be null.

  [[nodiscard]] bool is_host() const { return !image && !is_unknown; }
  [[nodiscard]] bool is_reported() const { return reported && reported->doubt.empty(); }
};

/// The base's Python or, for a build that is allowed to go on without one, the place where it would be.
contents::BasePython python_or_placeholder(const BaseFacts& base, pyspec::MinorVersion version);

/// Entries that make one layer of the host base, sorted by path. They hold no bytecode.
struct HostLayer {
  std::string name;
  Entries entries;
};

}  // namespace cswbuild::base

#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "support/finding.h"
#include "support/fs/temporary.h"

namespace cswbuild::inline support {

/// The user's private cache folder. Each section is a subfolder whose name carries its format version, such as
/// `layers-v1`. Any file in it may be deleted at any time. Safe to share between threads and processes.
class Cache {
 public:
  /// With no `root`, or one that cannot be written, the cache is a temporary folder that lasts for this run.
  explicit Cache(const std::optional<fs::path>& root);

  /// `named`, or a folder in it if it belongs to somebody else, as `/tmp` does. Whoever can write in a cache
  /// decides what goes in the images.
  static fs::path own_folder(const fs::path& named);

  [[nodiscard]] const fs::path& root() const { return root_; }

  /// The folder of a section, made if need be.
  [[nodiscard]] fs::path folder(std::string_view section) const;

  /// What `put` stored. A damaged value is removed, with a warning, and counts as absent.
  std::optional<std::string> get(std::string_view section, std::string_view name);

  /// A value that cannot be stored costs a warning, never the build.
  void put(std::string_view section, std::string_view name, std::string_view value);

  /// Says that a file is still needed: those that have gone unused the longest are removed first. `get` does so itself.
  static void mark_used(const fs::path& file);

  /// Removes a file that turned out to be damaged, with a warning.
  void discard(const fs::path& file);

  /// The warnings since the last call.
  Findings take_findings();

 private:
  void warn_once(Finding finding);

  std::unique_ptr<TemporaryDirectory> temporary_;
  fs::path root_;
  std::mutex mutex_;
  Findings findings_;
};

}  // namespace cswbuild::inline support
